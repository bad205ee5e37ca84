"""The commands that set a run going."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from dietrich import text
from dietrich.brief import agents
from dietrich.brief.survey import Survey
from dietrich.cli import dialogue
from dietrich.cli.options import RUN, Flags, Here, Json, Number, conclude, find_run, with_settings
from dietrich.contract import Contract
from dietrich.errors import CannotTell, Refusal
from dietrich.report import data
from dietrich.report.progress import Progress
from dietrich.run import briefing, controls, opening
from dietrich.run.attend import Run, attending
from dietrich.run.loop import pursue
from dietrich.verdict import Verdict

Task = Annotated[list[str] | None, typer.Argument(metavar="TASK", help="What you want. `-` reads it from stdin.")]
File = Annotated[Path | None, typer.Option("--file", "-f", metavar="F", help="Read the task from a file.")]


def read_task(words: list[str] | None, file: Path | None) -> str:
    if words and file:
        raise Refusal("There are two tasks: one in the call and one in --file.", "Give only one.")
    if file or words == ["-"]:
        return text.read(file or Path("-"))
    return text.decode(os.fsencode(" ".join(words or [])))


def attend(run: Run, progress: Progress) -> Verdict:
    def confirm(contract: Contract, survey: Survey) -> Contract | None:
        progress.clear()
        return dialogue.confirm(contract, survey)

    return pursue(run, confirm if dialogue.is_attended() and not run.settings.yes else None)


def start(here: Here, task: str) -> Verdict:
    case = opening.new_case(here.repo, task, here.settings, here.folder)
    opening.check_prospects(here.repo, here.settings)
    opening.file_case(here.repo, here.ledger, case)
    with (
        dialogue.pausing_on_signals(),
        Progress() as progress,
        attending(here.repo, here.ledger, case, progress) as one,
    ):
        return attend(one, progress)


@with_settings(*RUN)
def run(
    flags: Flags,
    task: Task = None,
    file: File = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the brief and stop.")] = False,
    as_json: Json = False,
) -> None:
    """Delegate a task, test the result, and commit it on green."""
    if dry_run:
        _print_brief(Here.open(flags), read_task(task, file), as_json)
    else:
        conclude(start(Here.open(flags), read_task(task, file)), as_json)


@with_settings(*RUN)
def brief(flags: Flags, task: Task = None, file: File = None, as_json: Json = False) -> None:
    """Print the brief for a task, and stop."""
    _print_brief(Here.open(flags), read_task(task, file), as_json)


def _print_brief(here: Here, task: str, as_json: bool) -> None:
    case, settings = opening.new_case(here.repo, task, here.settings, here.folder), here.settings
    with Progress() as progress, attending(here.repo, here.ledger, case, progress) as one:
        try:
            planner = agents.for_role(settings.planner, "", settings)
        except CannotTell as error:
            if settings.planner or settings.agent:
                raise
            planner = None
            progress("note", error.cause)
        case.contract = briefing.settle_contract(one, planner)
        for caveat in case.contract.caveats:
            progress("note", caveat)
        words = briefing.brief(one)
    fields = {"brief": words, "contract": case.contract.model_dump()}
    sys.stdout.write(data.dumps(fields) + "\n" if as_json else text.plain(words))


def accept(number: Number = None, as_json: Json = False) -> None:
    """Commit a run that waits for you. A red one is refused."""
    with Progress() as progress, attending(*find_run(number, "kind = 'run'"), progress) as one:
        verdict = controls.accept(one)
    conclude(verdict, as_json)


def resume(
    number: Number = None,
    answer: Annotated[str | None, typer.Option(metavar="TEXT", help="Your answer to a blocked agent.")] = None,
    as_json: Json = False,
) -> None:
    """Go on with a run, with its options and a new budget of rounds."""
    with (
        dialogue.pausing_on_signals(),
        Progress() as progress,
        attending(*find_run(number, "kind = 'run'"), progress) as one,
    ):
        controls.renew(one, answer)
        verdict = attend(one, progress)
    conclude(verdict, as_json)
