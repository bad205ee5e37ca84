"""The commands that set a run going: `run`, `brief`, `resume` and `amend`."""

import os
import re
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from dietrich.base import text
from dietrich.base.errors import DietrichError, UsageError
from dietrich.base.signals import cancel_on_signals
from dietrich.checkouts.leftovers import detach
from dietrich.cli import confirm
from dietrich.config.flags import (
    AGENT,
    BUDGETS,
    COMMON,
    GATE,
    RUN_SETTINGS,
    Allow,
    Flags,
    Json,
    RunOption,
    Verbose,
    with_settings,
)
from dietrich.model.intent import Issue
from dietrich.model.run import RunRecord
from dietrich.model.verdict import EXIT_CODES
from dietrich.project import Project, find_run, open_project
from dietrich.report import json_output
from dietrich.report.output import present, say, suggest
from dietrich.report.printer import Printer
from dietrich.report.progress import Progress
from dietrich.run.context import open_run
from dietrich.run.controls import amend as amendments
from dietrich.run.controls.resume import Request, resuming
from dietrich.run.plans import creation, planning
from dietrich.run.publish import issues
from dietrich.run.work import work_off
from dietrich.voice import grudge
from dietrich_adapters import process_tree

Task = Annotated[list[str] | None, typer.Argument(metavar="TASK", help="What you want. `-` reads it from stdin.")]
File = Annotated[Path | None, typer.Option("--file", "-f", metavar="FILE", help="Read the task from a file.")]
IssueOption = Annotated[
    str | None, typer.Option("--issue", metavar="N|URL", help="Take the task from this issue. TASK adds to it.")
]
Detached = Annotated[bool, typer.Option("--detach", help="Work in the background, and print the run number.")]
_CHANGEABLE = (*AGENT, *BUDGETS, *GATE, "reviewer", "yes", "branch", "signoff")


def read_task(words: list[str] | None, file: Path | None) -> str:
    if words and file:
        raise UsageError("There are two tasks: one in the call and one in --file.", "Give only one.")
    if file or words == ["-"]:
        return text.read(file or Path("-"))
    return text.decode(os.fsencode(" ".join(words or [])))


def task_and_issue(project: Project, words: str, reference: str | None) -> tuple[str, Issue | None]:
    if reference is None:
        return words, None
    with Progress() as progress:
        issue = issues.read(replace(project, emit=progress), reference, words)
        progress("note", f"Issue {issue.number}: {issue.title}")
    return issues.task_to_resolve(issue, words), issue


def start(project: Project, task: str, **fields: Any) -> RunRecord:
    """Do a whole run in this terminal, with all its steps. Return the last one that was reached."""
    return _work_off(project, creation.create(project, task, state="running", **fields), verbose=True)


def _work_off(project: Project, record: RunRecord, verbose: bool) -> RunRecord:
    with cancel_on_signals(project.cancel), Progress(brief=not verbose) as progress:
        shown = replace(project, emit=progress, ask=confirm.yes_or_no(progress))
        return work_off(shown, open_run(shown, record), confirm.confirmation(progress))


@with_settings(*RUN_SETTINGS, common=COMMON)
def run(
    flags: Flags,
    task: Task = None,
    file: File = None,
    reference: IssueOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print the prompt that the agent would get.")] = False,
    detached: Detached = False,
    verbose: Verbose = False,
    as_json: Json = False,
) -> None:
    """Give a task to a coding agent, and commit if the tests pass.

    \b
    Examples:
      dietrich run "fix the rounding in total()"
      dietrich run "add a CSV export" --only "src/**" --budget 2
      dietrich run --issue 12 --pr
    """
    if dry_run:
        _print_brief(flags, read_task(task, file), reference, as_json)
        return
    project = open_project(flags)
    words, issue = task_and_issue(project, read_task(task, file), reference)
    state = "queued" if detached else "running"
    record = creation.create(project, words, issue, confirm.about_unpushed(), state=state)
    _carry_out(project, record, as_json, verbose)


@with_settings(*RUN_SETTINGS, common=COMMON)
def brief(
    flags: Flags, task: Task = None, file: File = None, reference: IssueOption = None, as_json: Json = False
) -> None:
    """Print the prompt that the agent would get for a task. The planner is asked, but no code is written."""
    _print_brief(flags, read_task(task, file), reference, as_json)


@with_settings(*_CHANGEABLE, common=("agent", "max_rounds", "budget"))
def resume(
    flags: Flags,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="RUN|ANSWER", help="A run number (default: the latest run), then a hint or an answer for the agent."
        ),
    ] = None,
    which: RunOption = None,
    answer: Annotated[str, typer.Option(metavar="TEXT", help="Give an answer that looks like a run number.")] = "",
    allow: Allow = None,
    wait: Annotated[int | None, typer.Option(metavar="PID", help="First wait for this process to end.")] = None,
    detached: Detached = False,
    unattended: Annotated[bool, typer.Option("--alone", hidden=True)] = False,
    verbose: Verbose = False,
    as_json: Json = False,
) -> None:
    """Go on with a run that stopped without a commit. It keeps its options, and the agent gets new tries.

    \b
    Examples:
      dietrich resume
      dietrich resume 2026-0042 "round half up"
    """
    number, said = _run_and_words(which, words)
    project, record = find_run(number)
    record = project.ledger.plan(record).next or record  # Steps are worked off in their order.
    request = Request(flags, f"{said} {answer}".strip(), tuple(allow or ()), unattended)
    if wait:
        process_tree.await_end_of(wait)
    with cancel_on_signals(project.cancel), Progress(brief=not verbose) as progress:
        shown = replace(project, emit=progress, ask=confirm.yes_or_no(progress))
        opening = resuming(shown, record, request)
        if detached:
            with opening as context:
                context.state.queue()
            _go_on_in_background(context.record, as_json)
            return
        record = work_off(shown, opening, confirm.confirmation(progress), unattended)
    _conclude(project, record, as_json, verbose)


@with_settings(*_CHANGEABLE, common=("agent", "budget"))
def amend(
    flags: Flags,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[RUN] TEXT", help="A run number (default: the latest run), then what to change. `-` reads stdin."
        ),
    ] = None,
    which: RunOption = None,
    detached: Detached = False,
    verbose: Verbose = False,
    as_json: Json = False,
) -> None:
    """Ask for a correction to a run's result, as a further commit. It uses that run's options.

    \b
    Examples:
      dietrich amend "rename it to total"
      dietrich amend 2026-0042 "also handle an empty list"
    """
    number, said = _run_and_words(which, words)
    project, amended = find_run(number)
    state = "queued" if detached else "running"
    record = amendments.create(project, amended, read_task([said], None), flags, state=state)
    _carry_out(project, record, as_json, verbose)


def _carry_out(project: Project, record: RunRecord, as_json: bool, verbose: bool) -> None:
    if record.state == "queued":
        _go_on_in_background(record, as_json)
    else:
        _conclude(project, _work_off(project, record, verbose), as_json, verbose)


def _run_and_words(which: str | None, words: list[str] | None) -> tuple[str | None, str]:
    if which is None and words and words != ["-"] and re.fullmatch(r"[\d-]*", words[0]):
        return words[0], " ".join(words[1:])
    return which, " ".join(words or [])


def _print_brief(flags: Flags, task: str, reference: str | None, as_json: bool) -> None:
    with Progress() as progress:
        project = open_project(flags, progress)
        words, record = planning.preview(project, *task_and_issue(project, task, reference))
    if as_json:
        print(json_output.dumps({"brief": words} | record.model_dump(include={"contract", "then"})))
    elif sys.stdout.isatty():
        Printer(sys.stdout).line(words.rstrip())
    else:
        sys.stdout.write(text.plain(words))


def _go_on_in_background(record: RunRecord, as_json: bool) -> None:
    detach("resume", record.number, "--alone")
    say(record.number, record, as_json)
    print("It works in the background.", file=sys.stderr)
    suggest(f"dietrich log -f {record.number}")


def _conclude(project: Project, record: RunRecord, as_json: bool, verbose: bool) -> NoReturn:
    verdict = project.ledger.outcome(record)
    language = record.settings.language or (record.contract.language if record.contract else None)
    present(verdict, as_json, language=language, brief=not verbose)
    has_ended_normally = record.state == "ended" and verdict.status != "inconclusive"
    if record.settings.grudge and has_ended_normally and not (as_json or record.serious):
        with suppress(DietrichError):
            if not grudge.is_in_ci() and (words := grudge.last_word()):
                Printer(sys.stdout).line(f"\n{words}", "dim")
    raise typer.Exit(verdict.exit_code if verdict.status else EXIT_CODES["needs-you"])
