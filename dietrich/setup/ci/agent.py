"""Tells which agent a job for orders installs."""

from typing import NamedTuple

from dietrich.model.settings import Settings


class CiAgent(NamedTuple):
    name: str
    package: str
    """Its name in npm."""
    key: str
    """The variable with which it logs in."""


_AGENTS = (
    CiAgent("claude", "@anthropic-ai/claude-code", "ANTHROPIC_API_KEY"),
    CiAgent("codex", "@openai/codex", "CODEX_API_KEY"),
    CiAgent("gemini", "@google/gemini-cli", "GEMINI_API_KEY"),
)


def chosen(settings: Settings) -> CiAgent | None:
    """Return None if the settings name an agent that the user must install."""
    name = (settings.agent or _AGENTS[0].name).partition(":")[0]
    return next((agent for agent in _AGENTS if agent.name == name), None)


def advice(agent: CiAgent | None) -> str:
    need = f"set the secret {agent.key}" if agent else "install your agent in it"
    return f"dietrich-orders.yml carries out orders such as `/dietrich fix`. For that, {need}."
