"""Chooses an agent, and says why one failed."""

import re
import shlex
import time

from dietrich.base import text
from dietrich.base.errors import Inconclusive, UsageError, nearest
from dietrich.model.settings import Settings, Variant
from dietrich_adapters import agents, secrets
from dietrich_adapters.agents.protocol import Agent, Options, Reply


class AgentFailed(Inconclusive):
    def __init__(self, agent: Agent, reply: Reply) -> None:
        cause, remedy = {
            "not-installed": ("cannot be started", f"Install it: `{agent.install}`." if agent.install else ""),
            "not-logged-in": ("is not logged in", f"Log in: {agent.login}." if agent.login else ""),
            "usage-limit": ("has reached its usage limit", "Wait for the reset, or name another with --agent."),
            "overloaded": (
                "cannot reach its service, or that is overloaded",
                "Try again later; `dietrich doctor` shows its state.",
            ),
            "denied": ("was not allowed to edit", "`dietrich doctor` shows what it lacks."),
            "timed-out": ("timed out", "Give it longer with --timeout."),
            "over-budget": ("has used up the budget", "Resume with a higher --budget or --max-tokens."),
            "asked": ("waits for an answer that nobody will give", "Start it with an option that asks nothing."),
            "crashed": ("failed", ""),
        }[reply.failure or "crashed"]
        if reply.resets_at:
            remedy = f"It ends at {time.strftime('%H:%M on %d %B', time.localtime(reply.resets_at))}. {remedy}"
        detail = text.one_line(reply.detail, 600).rstrip(".")
        super().__init__(
            f"The agent {agent.options.name} {cause}: {detail}.",
            remedy or "Check its command; `dietrich doctor` shows each agent's state.",
            f"agent-{reply.failure}",
        )
        self.reply = reply


def named(spec: str, settings: Settings) -> Agent:
    """The agent for `NAME[:MODEL]`."""
    name, _, model = spec.partition(":")
    variant = settings.agents.get(name) or Variant(command=settings.agent_command if name == "command" else None)
    kind = variant.adapter or ("command" if variant.command and name not in agents.BUILT_IN else name)
    try:
        adapter = agents.adapter(kind)
    except Exception as error:
        raise UsageError(f"The adapter `{kind}` cannot be loaded: {error!r}.", "Mend or remove its package.") from None
    if not adapter:
        raise UsageError(
            f"There is no agent `{kind}`.", nearest(kind, known(settings), "`dietrich doctor` lists them.")
        )
    if kind in ("command", "acp") and not (command := variant.command or settings.agent_command):
        raise UsageError(
            f"The agent `{name}` has no command.", f"Give it with --agent-command, or under [agents.{name}]."
        )
    if variant.pty and kind != "command":
        raise UsageError(f"`pty` is only for a command, and `{name}` is a {kind}.", "Leave it out.")
    argv = _argv(
        command if kind in ("command", "acp") else variant.command, kind != "command" or bool(variant.arguments)
    )
    secrets.hide(variant.environment)
    return adapter(Options(name, model or variant.model, argv, variant.arguments, variant.environment, variant.pty))


def display_name(agent: Agent) -> str:
    """In a line of progress."""
    return "your command" if agent.options.name == "command" else agent.options.name


def known(settings: Settings) -> list[str]:
    own = ["command"] if settings.agent_command else []
    return list(dict.fromkeys([*agents.SELF_CONTAINED, *agents.added(), *settings.agents, *own]))


def check_names(settings: Settings) -> None:
    """A misspelt name is to be refused before any work is done."""
    for spec in filter(None, {settings.agent, *settings.fallback, *({settings.planner, settings.reviewer} - {"none"})}):
        named(spec, settings)


def _argv(command: str | None, further: bool) -> list[str]:
    """Through the shell only where that is needed, so that a missing program is seen at once."""
    try:
        words = shlex.split(command or "")
    except ValueError as error:
        raise UsageError(f"The agent's command cannot be read: {error}.", "Check its quotes.") from None
    unquoted = re.sub(r"'[^']*'", "", command or "")
    if re.search(r"[|&;<>$`~*\n]|^\w+=", unquoted):
        return ["/bin/sh", "-c", f'{command} "$@"' if further else command or "", "sh"]
    return words


def default(settings: Settings) -> str:
    """The agent that the user named, or the first that is installed and logged in."""
    if settings.agent:
        return settings.agent
    logged_out = []
    for name in agents.SELF_CONTAINED:
        presence = (agent := named(name, settings)).presence()
        if presence.version and presence.logged_in is not False:
            return name
        logged_out += [agent] if presence.version else []
    if logged_out:
        cause = f"No agent is logged in (installed: {', '.join(agent.options.name for agent in logged_out)})."
        raise Inconclusive(cause, f"One is enough: {logged_out[0].login}.", "agent-not-logged-in")
    remedy = f"Install one, as with `{named(agents.SELF_CONTAINED[0], settings).install}`, or pass --agent-command."
    raise Inconclusive("No coding agent is installed.", remedy, "agent-not-installed")


def installed(spec: str, settings: Settings) -> Agent:
    if not (agent := named(spec, settings)).installed():
        program = next(iter(agent.options.command), "its program")
        raise AgentFailed(agent, Reply(failure="not-installed", detail=f"{program} was not found"))
    return agent


def for_role(choice: str | None, worker: str, settings: Settings) -> Agent | None:
    """The planner or the reviewer: the working agent started afresh, unless the user named another."""
    return None if choice == "none" else installed(choice or worker or default(settings), settings)


def reviewer(worker: str, settings: Settings) -> Agent | None:
    agent = for_role(settings.reviewer, worker, settings)
    if agent and not agent.abilities.foreign:
        cause = f"The agent {agent.options.name} may not review: files in a change could make it run their code."
        raise UsageError(cause, "Name another with --reviewer, or none.")
    return agent
