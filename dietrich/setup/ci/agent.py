"""Tells which agent a job for orders installs."""

from typing import NamedTuple

from dietrich.model.settings import Settings
from dietrich_adapters.agents import adapter

_KEYS = {"claude": "ANTHROPIC_API_KEY", "codex": "CODEX_API_KEY", "gemini": "GEMINI_API_KEY"}


class CiAgent(NamedTuple):
    name: str
    package: str
    key: str
    """The variable with which it logs in."""


def chosen(settings: Settings) -> CiAgent | None:
    """Return None if the settings name an agent that the user must install."""
    name = (settings.agent or "claude").partition(":")[0]
    kind = adapter(name) if name in _KEYS else None
    return CiAgent(name, kind.install.split()[-1], _KEYS[name]) if kind else None


def advice(agent: CiAgent | None) -> str:
    need = f"set the secret {agent.key}" if agent else "install your agent in it"
    return f"dietrich-orders.yml carries out orders such as `/dietrich fix`. For that, {need}."
