"""Chooses an agent, and explains why one failed."""

import re
import shlex
import time

from dietrich.agents import traits
from dietrich.base import text
from dietrich.base.errors import Inconclusive, UsageError, nearest
from dietrich.model.settings import Settings, Variant
from dietrich_adapters import agents
from dietrich_adapters.agents.protocol import Agent, Options, Reply


class AgentFailed(Inconclusive):
    def __init__(self, agent: Agent, reply: Reply) -> None:
        cause, remedy = {
            "not-installed": ("cannot be started", f"Install it: `{agent.install}`." if agent.install else ""),
            "not-logged-in": ("is not logged in", f"Log in: {agent.login}." if agent.login else ""),
            "usage-limit": ("has reached its usage limit", "Wait for the reset, or choose another with --agent."),
            "overloaded": (
                "found its service unreachable or overloaded",
                "Try again later; `dietrich doctor` shows its state.",
            ),
            "denied": (
                "was not allowed to edit",
                "Make that edit yourself, or choose another agent. `dietrich doctor` shows what this one lacks.",
            ),
            "timed-out": ("timed out", "Give it more time with --timeout, or with --silence if it was silent."),
            "over-budget": ("has used up the budget", "Resume with a higher --budget or --max-tokens."),
            "asked": ("is waiting for input", "Start it with an option that turns its questions off."),
            "crashed": ("failed", ""),
        }[reply.failure or "crashed"]
        if reply.resets_at:
            remedy = f"The limit resets at {time.strftime('%H:%M on %d %B', time.localtime(reply.resets_at))}. {remedy}"
        detail = text.one_line(reply.detail, 600).rstrip(".")
        super().__init__(
            f"The agent {agent.options.name} {cause}: {detail}.",
            remedy or "Check its command; `dietrich doctor` shows each agent's state.",
            f"agent-{reply.failure}",
        )
        self.reply = reply


def named(spec: str, settings: Settings) -> Agent:
    """Return the agent for `NAME[:MODEL]`."""
    name, _, model = spec.partition(":")
    variant = settings.agents.get(name) or Variant(command=settings.agent_command if name == "command" else None)
    kind = variant.adapter or ("command" if variant.command and name not in agents.BUILT_IN else name)
    try:
        adapter = agents.adapter(kind)
    except Exception as error:
        raise UsageError(f"The adapter `{kind}` cannot be loaded: {error!r}.", "Fix or remove its package.") from None
    if not adapter:
        raise UsageError(
            f"There is no agent `{kind}`.", nearest(kind, known(settings), "`dietrich doctor` lists them.")
        )
    needs_command = kind in ("command", "acp")
    command = variant.command or (settings.agent_command if needs_command else None)
    if needs_command and not command:
        raise UsageError(
            f"The agent `{name}` has no command.", f"Give it with --agent-command, or under [agents.{name}]."
        )
    if variant.pty and kind != "command":
        raise UsageError(f"`pty` is only for the `command` adapter, and `{name}` uses `{kind}`.", "Leave it out.")
    argv = _argv(command or "", takes_arguments=kind != "command" or bool(variant.arguments))
    return adapter(Options(name, model or variant.model, argv, variant.arguments, variant.environment, variant.pty))


def display_name(agent: Agent) -> str:
    return "your command" if agent.options.name == "command" else agent.options.name


def known(settings: Settings) -> list[str]:
    own = ["command"] if settings.agent_command else []
    return list(dict.fromkeys([*agents.SELF_CONTAINED, *agents.plugin_names(), *settings.agents, *own]))


def check_names(settings: Settings) -> None:
    """Refuse a misspelt agent name before any work is done."""
    for spec in filter(None, {settings.agent, *settings.fallback, *({settings.planner, settings.reviewer} - {"none"})}):
        named(spec, settings)


def _argv(command: str, takes_arguments: bool) -> list[str]:
    """Use a shell only if the command needs one, so that a missing program is noticed at once."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise UsageError(f"The agent's command cannot be parsed: {error}.", "Check its quotes.") from None
    unquoted = re.sub(r"'[^']*'", "", command)
    if re.search(r"[|&;<>$`~*\n]|^\w+=", unquoted):
        return ["/bin/sh", "-c", f'{command} "$@"' if takes_arguments else command, "sh"]
    return words


def default(settings: Settings) -> str:
    """Return the agent that the user named, or else the first that is installed and logged in."""
    if settings.agent:
        return settings.agent
    logged_out = []
    for name in agents.SELF_CONTAINED:
        agent = named(name, settings)
        presence = agent.presence()
        if presence.version and presence.logged_in is not False:
            return name
        if presence.version:
            logged_out.append(agent)
    if logged_out:
        cause = f"No agent is logged in (installed: {', '.join(agent.options.name for agent in logged_out)})."
        raise Inconclusive(cause, f"One is enough: {logged_out[0].login}.", "agent-not-logged-in")
    remedy = f"Install one, e.g. with `{named(agents.SELF_CONTAINED[0], settings).install}`, or pass --agent-command."
    raise Inconclusive("No coding agent is installed.", remedy, "agent-not-installed")


def installed(spec: str, settings: Settings) -> Agent:
    if not (agent := named(spec, settings)).installed():
        program = next(iter(agent.options.command), "its program")
        raise AgentFailed(agent, Reply(failure="not-installed", detail=f"{program} was not found"))
    return agent


def usable(spec: str, settings: Settings) -> Agent:
    """This starts the program to learn its version, so that no money is spent before an old one fails."""
    agent = installed(spec, settings)
    if fault := traits.version_fault(agent):
        raise AgentFailed(agent, Reply(failure="not-installed", detail=fault))
    return agent


def for_role(choice: str | None, worker: str, settings: Settings) -> Agent | None:
    """Return the planner or the reviewer. It is a new session of the working agent, unless the user chose another."""
    return None if choice == "none" else usable(choice or worker or default(settings), settings)


def reviewer(worker: str, settings: Settings) -> Agent | None:
    agent = for_role(settings.reviewer, worker, settings)
    if agent and not agent.abilities.foreign:
        cause = f"The agent {agent.options.name} may not review: files in a change could make it run their code."
        raise UsageError(cause, "Choose another with --reviewer, or pass --reviewer none.")
    return agent
