"""`dietrich doctor`."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal, NamedTuple

import typer

from dietrich.agents import choose
from dietrich.base.errors import DietrichError, Inconclusive
from dietrich.cli.config import voice_of
from dietrich.config.flags import Flags, Json, with_settings
from dietrich.git.repo import execute
from dietrich.model.settings import Settings
from dietrich.project import Here, anywhere
from dietrich.report import json_output
from dietrich.report.printer import Printer

ABILITIES = {
    "read_only": "only read",
    "resume": "resume",
    "steer": "be steered",
    "cost": "tell cost",
    "foreign": "review",
}
MISSING = "not installed"


class Line(NamedTuple):
    state: Literal["ok", "note", "fault"]
    topic: str
    found: str
    remedy: str = ""


@with_settings("agent", "agent_command", "test", "test_timeout", "profile")
def doctor(flags: Flags, as_json: Json = False) -> None:
    """Check git, the agents and the test command, and name the remedy for each fault."""
    lines = [Line("ok", "git", execute(Path(), "--version").text.removeprefix("git "))]
    able = {}
    try:
        repo, settings = anywhere(flags)
        lines += [*_agents(settings), Line("ok", "voice", voice_of(repo, settings))]
        able = _abilities(settings)
    except DietrichError as refusal:
        lines.append(Line("fault", "settings", refusal.cause, refusal.remedy))
    else:
        lines += _repository(flags)
    healthy = all(line.state != "fault" for line in lines)
    if as_json:
        print(json_output.dumps({"healthy": healthy, "checks": [line._asdict() for line in lines], "agents": able}))
    else:
        _show(Printer(sys.stdout), lines, able, healthy)
    raise typer.Exit(0 if healthy else Inconclusive.exit_code)


def _show(printer: Printer, lines: list[Line], able: dict[str, dict[str, bool]], healthy: bool) -> None:
    printer.table([[line.state, line.topic, "\n".join(filter(None, [line.found, line.remedy]))] for line in lines])
    missing = {line.topic for line in lines if line.found == MISSING}
    if rows := [
        [name, *("yes" if has else "no" for has in able[name].values())] for name in able if name not in missing
    ]:
        printer.line()
        printer.table([["What each can", *ABILITIES.values()], *rows])
    printer.line()
    printer.line(
        'Ready. Next: dietrich "your task"' if healthy else "Mend each fault. Of the agents, one is enough.", "bold"
    )


def _agents(settings: Settings) -> list[Line]:
    choose.check_names(settings)
    chosen = {spec.partition(":")[0] for spec in (settings.agent, settings.planner, settings.reviewer) if spec}
    chosen.discard("none")
    names = dict.fromkeys([*choose.known(settings), *sorted(chosen)])
    with ThreadPoolExecutor() as pool:
        lines = list(pool.map(lambda name: _agent(name, settings), names))
    if not settings.agent and all(line.state == "fault" for line in lines):  # any would do, and best one that is there
        chosen |= {line.topic for line in lines if line.found != MISSING} or set(names)
    return [
        line._replace(state="note") if line.state == "fault" and line.topic not in chosen else line for line in lines
    ]


def _agent(name: str, settings: Settings) -> Line:
    agent = choose.named(name, settings)
    presence = agent.presence()
    if not presence.version:
        return Line("fault", name, MISSING, f"Install it: {agent.install}" if agent.install else "Check its command.")
    if presence.logged_in is False:
        return Line("fault", name, f"{presence.version}, not logged in", f"Log in: {agent.login}.")
    found = f"{presence.version}, {'logged in' if presence.logged_in else 'login not checked'}"
    if fault := agent.sandbox_fault():
        return Line("fault", name, f"{found}; {fault}", "Allow user namespaces here, or use another agent.")
    untested = agent.tested and presence.version != agent.tested
    warning = f"This version was never tested; {agent.tested} was." if untested else ""
    return Line("ok", name, f"{found}, {agent.confinement}", warning)


def _abilities(settings: Settings) -> dict[str, dict[str, bool]]:
    able = {name: choose.named(name, settings).abilities for name in choose.known(settings)}
    return {name: {key: getattr(one, key) for key in ABILITIES} for name, one in able.items()}


def _repository(flags: Flags) -> Iterator[Line]:
    try:
        here = Here.open(flags)
    except DietrichError as refusal:
        yield Line("note", "repository", refusal.cause, refusal.remedy)
        return
    for topic, look in (("identity", here.repo.identity), ("tests", lambda: _tests(here))):
        try:
            yield Line("ok", topic, look())
        except DietrichError as refusal:
            yield Line("fault", topic, refusal.cause, refusal.remedy)


def _tests(here: Here) -> str:
    baseline = here.baseline()
    return " ".join([f"{baseline.result.summary()}, from {baseline.command.source}.", *baseline.caveats])
