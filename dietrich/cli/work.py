"""The commands that set a run going: `run`, `brief` and `resume`."""

import os
import re
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from dietrich.base import text
from dietrich.base.errors import DietrichError, UsageError
from dietrich.base.signals import cancel_on_signals
from dietrich.cli import confirm
from dietrich.config.flags import AGENT, BUDGETS, GATE, RUN_SETTINGS, Flags, Json, RunOption, with_settings
from dietrich.model.run import RunRecord
from dietrich.project import Project, find_run, open_project
from dietrich.report import json_output
from dietrich.report.language import is_german
from dietrich.report.output import present, say
from dietrich.report.printer import Printer
from dietrich.report.progress import Progress
from dietrich.run import briefing, controls, creation
from dietrich.run.context import open_run
from dietrich.run.detach import detach
from dietrich.run.loop import run_loop
from dietrich.voice import grudge
from dietrich_adapters import process_tree

Task = Annotated[list[str] | None, typer.Argument(metavar="TASK", help="What you want. `-` reads it from stdin.")]
File = Annotated[Path | None, typer.Option("--file", "-f", metavar="F", help="Read the task from a file.")]
Detached = Annotated[bool, typer.Option("--detach", help="Print the run number, and work in the background.")]


def read_task(words: list[str] | None, file: Path | None) -> str:
    if words and file:
        raise UsageError("There are two tasks: one in the call and one in --file.", "Give only one.")
    if file or words == ["-"]:
        return text.read(file or Path("-"))
    return text.decode(os.fsencode(" ".join(words or [])))


def start(project: Project, task: str, from_foreign_text: bool = False) -> RunRecord:
    """Do a whole run in this terminal."""
    record = creation.create(project, task, state="running", from_foreign_text=from_foreign_text)
    with (
        cancel_on_signals(project.cancel),
        Progress() as progress,
        open_run(replace(project, emit=progress), record) as context,
    ):
        run_loop(context, confirm.confirmation(project.settings, progress))
    return context.record


@with_settings(*RUN_SETTINGS)
def run(
    flags: Flags,
    task: Task = None,
    file: File = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the brief and stop.")] = False,
    detached: Detached = False,
    as_json: Json = False,
) -> None:
    """Delegate a task, test the result, and commit it on green."""
    if dry_run:
        _print_brief(flags, task, file, as_json)
    elif detached:
        _go_on_in_background(creation.create(open_project(flags), read_task(task, file)), as_json)
    else:
        _conclude(start(open_project(flags), read_task(task, file)), as_json)


@with_settings(*RUN_SETTINGS)
def brief(flags: Flags, task: Task = None, file: File = None, as_json: Json = False) -> None:
    """Print the brief for a task, and stop."""
    _print_brief(flags, task, file, as_json)


@with_settings(*AGENT, *BUDGETS, *GATE, "reviewer", "yes", "branch", "signoff")
def resume(
    flags: Flags,
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="RUN|ANSWER", help="The run, and then an answer for its blocked agent."),
    ] = None,
    which: RunOption = None,
    answer: Annotated[str, typer.Option(metavar="TEXT", help="Give an answer that looks like a run number.")] = "",
    wait: Annotated[int | None, typer.Option(metavar="PID", help="First wait for this process to end.")] = None,
    detached: Detached = False,
    unattended: Annotated[bool, typer.Option("--alone", hidden=True)] = False,
    as_json: Json = False,
) -> None:
    """Go on with a run, with its options and a new budget of rounds."""
    words = list(words or [])
    names_a_run = which is None and words and re.fullmatch(r"[\d-]*", words[0])
    project, record = find_run(words.pop(0) if names_a_run else which)
    answer = " ".join([*words, answer]).strip()
    if wait:
        process_tree.await_end_of(wait)
    with (
        cancel_on_signals(project.cancel),
        Progress() as progress,
        controls.resuming(replace(project, emit=progress), record, flags, answer, unattended) as context,
    ):
        if detached:
            context.state.queue()
        else:
            run_loop(context, confirm.confirmation(context.project.settings, progress))
    if detached:
        _go_on_in_background(context.record, as_json)
    else:
        _conclude(context.record, as_json)


def _print_brief(flags: Flags, task: list[str] | None, file: Path | None, as_json: bool) -> None:
    with Progress() as progress:
        words, contract = briefing.preview(open_project(flags, progress), read_task(task, file))
    if as_json:
        print(json_output.dumps({"brief": words, "contract": contract.model_dump()}))
    elif sys.stdout.isatty():
        Printer(sys.stdout).line(words.rstrip())
    else:
        sys.stdout.write(text.plain(words))


def _go_on_in_background(record: RunRecord, as_json: bool) -> None:
    detach("resume", record.number, "--alone")
    say(record.number, record, as_json)
    print(f"It works in the background. Follow it with: dietrich log -f {record.number}", file=sys.stderr)


def _conclude(record: RunRecord, as_json: bool) -> NoReturn:
    verdict = record.outcome()
    present(verdict, as_json, german=is_german(record.settings.language, record.task))
    has_ended_normally = record.state == "ended" and verdict.status != "inconclusive"
    if record.settings.grudge and has_ended_normally and not (as_json or record.serious):
        with suppress(DietrichError):
            if not grudge.must_stay_silent(record.task) and (words := grudge.last_word()):
                Printer(sys.stdout).line(f"\n{words}", "dim")
    raise typer.Exit(verdict.exit_code)
