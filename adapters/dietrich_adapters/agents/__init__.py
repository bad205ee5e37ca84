"""The coding agents: one protocol, and one file a program."""

from importlib import import_module

from dietrich_adapters.agents.protocol import Agent

BUILT_IN = ("claude", "codex", "command")
SELF_CONTAINED = ("claude", "codex")
"""The adapters that need no setting, in the order in which one is looked for."""


def names() -> list[str]:
    return list(BUILT_IN)


def adapter(name: str) -> type[Agent]:
    found: type[Agent] = getattr(import_module(f"{__name__}.{name}"), name.capitalize())
    return found
