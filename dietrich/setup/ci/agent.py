"""Tells which agent a job for orders installs."""

from typing import NamedTuple

from dietrich.model.settings import Settings, Variant
from dietrich_adapters.agents import adapter

_KEYS = {"claude": "ANTHROPIC_API_KEY", "codex": "CODEX_API_KEY", "gemini": "GEMINI_API_KEY"}


class CiAgent(NamedTuple):
    name: str
    package: str
    key: str
    """The variable with which it logs in."""


def chosen(settings: Settings) -> CiAgent | None:
    """Return None if the settings name an agent that the user must install."""
    name = _name(settings)
    variant = settings.agents.get(name) or Variant()
    name = variant.adapter or name
    kind = adapter(name) if name in _KEYS and not variant.command else None
    return CiAgent(name, kind.install.split()[-1], _KEYS[name]) if kind else None


def advice(settings: Settings) -> str:
    name = _name(settings)
    variant = settings.agents.get(name) or Variant()
    if agent := chosen(settings):
        need = f"set the secret {agent.key}"
    elif name == "command" or variant.command:
        need = "its job must be able to run your agent's command. Add what that needs at `# Install your agent here`"
    else:
        need = f"add a step that installs {variant.adapter or name} at `# Install your agent here`, and give it its key"
    return f"dietrich-orders.yml is optional, and carries out orders such as `/dietrich fix`. For that, {need}."


def _name(settings: Settings) -> str:
    return (settings.agent or "claude").partition(":")[0]
