"""Asks an agent what only a `Program` can tell. An adapter of another package need not be one."""

import sys

from dietrich.base import text
from dietrich_adapters.agents.program import Program
from dietrich_adapters.agents.protocol import Access, Agent, Call, Payer


def command_access(agent: Agent) -> Access:
    return agent.command_access() if isinstance(agent, Program) else "unknown"


def has_proxied_network(agent: Agent | None) -> bool:
    return isinstance(agent, Program) and agent.network_is_proxied


def shares_loopback() -> bool:
    """On macOS, a sandbox that lets a test start its own server also lets it connect to every other on loopback."""
    return sys.platform == "darwin"


def unconfined(agent: Agent, call: Call) -> str | None:
    """Say which of the agent's own commands no sandbox confines in this call, if there are any."""
    access = command_access(agent)
    if call.role != "work" or access == "none":
        return None
    start = f"The sandbox cannot stop what the agent {agent.options.name} runs"
    if access != "sandboxed":
        return f"{start} itself, tests included. It has no sandbox of its own that Dietrich knows to work here."
    if call.trusted_commands:
        return f"{start} through `agent-commands`: {text.some(list(call.trusted_commands))}."
    if shares_loopback():
        return f"{start} from connecting to your servers on loopback, such as a database."
    return None


def missing_for_sandbox(agent: Agent) -> str | None:
    return agent.missing_for_sandbox() if isinstance(agent, Program) else None


def payer(agent: Agent) -> Payer | None:
    return agent.payer() if isinstance(agent, Program) else None


def version_fault(agent: Agent) -> str | None:
    if isinstance(agent, Program) and agent.least_version and agent.is_older_than(agent.least_version):
        return f"version {agent.version()} is too old, and {agent.least_version} or newer is needed"
    return None
