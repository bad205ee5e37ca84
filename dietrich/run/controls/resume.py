"""Makes a stopped run ready to go on, with the user's settings as they are now."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from dietrich import config
from dietrich.agents import answers, choose
from dietrich.agents.prompts import render
from dietrich.base.errors import Inconclusive, UsageError
from dietrich.brief.answer import Reading
from dietrich.checkouts import bare
from dietrich.config.flags import GATE
from dietrich.config.sources import COMMAND_LINE
from dietrich.model.run import RunRecord
from dietrich.model.settings import NOT_GIVEN, Settings
from dietrich.project import Project
from dietrich.run import decide
from dietrich.run.context import Context, open_run
from dietrich.run.controls import controls
from dietrich.run.plans import steps
from dietrich_adapters import secrets
from dietrich_adapters.agents.protocol import Call

_MAY_CHANGE_THE_VERDICT = {*GATE, "checks", "protect", "carry", "setup", "before_test", "after_test", "pass_env"}


class Request(NamedTuple):
    flags: Mapping[str, Any]
    answer: str = ""
    allow: tuple[str, ...] = ()
    """Globs that widen the boundaries."""
    unattended: bool = False


def current_options(project: Project, record: RunRecord, flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that replace the run's own. It keeps those from its flags, unless these name them again."""
    root = project.repo.root
    places = [root / record.folder, Path.cwd()]
    options = config.of_flags(flags, places)
    # A variable that is set now replaces its old value. One that is missing in this terminal does not.
    kept = {name for name, source in record.given.items() if not os.environ.get(source)}
    stored = record.settings.model_dump(include=kept)
    read = config.in_repository(project.repo, record.called_by_agent)
    current, _ = config.load(stored | options, read, places, record.folder)
    kept.add("include_dirty")  # The run's base was made by it.
    values = dict.fromkeys(Settings.model_fields, NOT_GIVEN)
    values |= {name: getattr(current, name) for name in current.model_fields_set}
    return {name: value for name, value in values.items() if name not in kept} | options


def given_with(project: Project, record: RunRecord, flags: Mapping[str, Any]) -> dict[str, str]:
    options = config.of_flags(flags, [project.repo.root])
    return record.given | dict.fromkeys(options, COMMAND_LINE)


@contextmanager
def resuming(project: Project, record: RunRecord, request: Request) -> Iterator[Context]:
    """Open a run and make it ready to go on, with a new budget of rounds."""
    record = _with_options_of_the_step_before(project, record)
    options = current_options(project, record, request.flags)
    given = given_with(project, record, request.flags)
    before = record.settings
    with open_run(project, record, unattended=request.unattended, **options) as context:
        record = context.record
        if request.unattended and record.state not in ("queued", "interrupted"):  # It was paused or taken meanwhile.
            raise UsageError(f"Run {record.number} is {record.state}.", "`dietrich status` lists the runs.")
        controls.must_be_open(record)
        if record.state != "queued":
            project.ledger.drop_instructions(record.number, "pause")
        has_set_aside = _pass_on(context, request)
        if context.record.is_ahead or not (context.record.round or context.record.settings.include_dirty):
            steps.begin(context)
        settings = context.project.settings
        changed = {name for name in options if getattr(settings, name) != getattr(before, name)} | request.flags.keys()
        has_decided = has_set_aside or request.allow or _has_dismissed_a_finding(context)
        step = _first_step(context, bool(has_decided or changed & _MAY_CHANGE_THE_VERDICT))
        context.state.renew(settings, given, new_agent=bool(changed & {"agent", "agent_command"}), step=step)
        yield context


def _with_options_of_the_step_before(project: Project, record: RunRecord) -> RunRecord:
    """The user may have changed them when they resumed that step."""
    landed = [step for step in project.ledger.plan(record).before(record) if step.landed]
    if record.state != "queued" or (record.round and not record.is_ahead) or not landed:
        return record
    with open_run(project, record, calls_agents=False) as context:
        context.state.take_options_of(landed[-1])
        return context.record


def _pass_on(context: Context, request: Request) -> bool:
    """Return whether the user's answer sets old failures aside."""
    ledger = context.project.ledger
    record = context.record
    answer = request.answer.strip()
    set_aside, asks_for_work = _read(context, answer) if answer else ([], False)
    ledger.set_aside(set_aside)
    context.state.set_aside(set_aside)
    if asks_for_work or (answer and not record.verdict_on_tree):
        questions = [found.question or found.what for found in record.verdict.findings if found.rule == "blocked"]
        controls.instruct(ledger, record.number, "steer", f'To "{questions[0]}": {answer}' if questions else answer)
    controls.widen(ledger, record.number, list(request.allow))
    if record.contract and record.contract.paths_are_a_guess:
        controls.widen(ledger, record.number, request.flags.get("only", []))
    return bool(set_aside)


def _read(context: Context, answer: str) -> tuple[list[str], bool]:
    """Have the planner say which old failures the answer sets aside, and whether it asks for work too."""
    record = context.record
    settings = context.project.settings
    blocking = record.judged.blocking if record.judged else []
    failures = [name for finding in blocking for name in finding.old_failures]
    if not failures or settings.allow_known_failures or settings.forbids_setting_aside:
        return [], True
    with suppress(Inconclusive):  # Without a planner, the coding agent gets the answer.
        if planner := choose.for_role(settings.planner, record.agent, settings):
            context.project.emit("phase", f"Reading your answer with {choose.display_name(planner)}")
            prompt = render("answer", task=record.task, failures=failures, answer=answer)
            with bare.for_reading(context.project.repo, record.base, record.parent, planner.hidden) as folder:
                call = Call("plan", prompt, folder, secrets.environment(), settings.timeout)
                reading, _ = answers.answer(context.caller.ask, planner, call, Reading, lambda reading: None)
            words = reading.unrelated_failures if reading else []
            named = [name for name in failures if any(name == word or name.startswith(f"{word}::") for word in words)]
            return named, not named or bool(reading and reading.asks_for_work)
    return [], True


def _has_dismissed_a_finding(context: Context) -> bool:
    dismissed = {*context.project.settings.dismissed, *context.project.ledger.dismissed()}
    return any(finding.fingerprint in dismissed for finding in context.record.verdict.blocking)


def _first_step(context: Context, may_pass_now: bool) -> Literal["work", "judge"]:
    """The agent is called only if there is work for it."""
    record = context.record
    if context.state.undelivered():
        return "work"
    if may_pass_now and record.verdict_on_tree and record.state == "ended":
        return "judge"
    was_rejected = record.state == "ended" and record.verdict.status != "inconclusive" and not may_pass_now
    can_agent_help = any(map(decide.is_for_the_agent, record.verdict.blocking))
    return "work" if was_rejected and can_agent_help else record.step
