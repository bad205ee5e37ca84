"""The adapters for coding agents. Each has one file, and all implement one protocol."""

from importlib import import_module
from importlib.metadata import entry_points

from dietrich_adapters.agents.protocol import Agent

SELF_CONTAINED = ("claude", "codex", "gemini", "opencode", "aider", "hermes")
"""The adapters that need no setting, in the order in which Dietrich looks for their programs."""
BUILT_IN = (*SELF_CONTAINED, "acp", "command")
ENTRY_POINT_GROUP = "dietrich.agents"


def plugin_names() -> list[str]:
    """Return the names of the adapters that other packages provide."""
    return sorted(entry_points(group=ENTRY_POINT_GROUP).names - set(BUILT_IN))


def adapter(name: str) -> type[Agent] | None:
    found: type[Agent] | None = None
    if name in BUILT_IN:
        found = getattr(import_module(f"{__name__}.{name}"), name.capitalize())
    elif name in plugin_names():
        found = entry_points(group=ENTRY_POINT_GROUP)[name].load()
    return found
