"""The commands that set a run going."""

import os
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from dietrich import config
from dietrich.agents import choose
from dietrich.base import text
from dietrich.base.errors import Inconclusive, UsageError
from dietrich.cli import confirm
from dietrich.config.flags import AGENT, BUDGETS, GATE, RUN, Flags, Json, Which, with_settings
from dietrich.model.contract import Contract
from dietrich.model.run import RunRecord
from dietrich.model.verdict import State
from dietrich.project import Here, find_run
from dietrich.report import json_output
from dietrich.report.output import conclude_run, say
from dietrich.report.printer import Printer
from dietrich.report.progress import Progress
from dietrich.run import briefing, controls, opening
from dietrich.run.context import Run, open_run
from dietrich.run.detach import detach
from dietrich.run.loop import run_loop
from dietrich.workspace.survey import Survey
from dietrich_adapters import process_tree

Task = Annotated[list[str] | None, typer.Argument(metavar="TASK", help="What you want. `-` reads it from stdin.")]
File = Annotated[Path | None, typer.Option("--file", "-f", metavar="F", help="Read the task from a file.")]
Detached = Annotated[bool, typer.Option("--detach", help="Print the case number, and work in the background.")]


def read_task(words: list[str] | None, file: Path | None) -> str:
    if words and file:
        raise UsageError("There are two tasks: one in the call and one in --file.", "Give only one.")
    if file or words == ["-"]:
        return text.read(file or Path("-"))
    return text.decode(os.fsencode(" ".join(words or [])))


def attend(run: Run, progress: Progress) -> RunRecord:
    def ask(contract: Contract, survey: Survey) -> Contract | None:
        progress.clear()
        return confirm.confirm(contract, survey)

    run_loop(run, ask if confirm.is_attended() and not run.settings.yes else None)
    progress.clear()
    return run.case


def _filed(here: Here, task: str, state: State, from_foreign_text: bool = False) -> RunRecord:
    case = opening.new_case(here.repo, task, here.settings, here.folder)
    case.state = state
    case.from_foreign_text = from_foreign_text
    opening.check_prospects(here.repo, here.settings)
    opening.file_case(here.repo, here.ledger, case)
    return case


def start(here: Here, task: str, from_foreign_text: bool = False) -> RunRecord:
    case = _filed(here, task, "running", from_foreign_text)
    with (
        confirm.pausing_on_signals(),
        Progress() as progress,
        open_run(here.repo, here.ledger, case, progress) as one,
    ):
        return attend(one, progress)


@with_settings(*RUN)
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
        _print_brief(Here.open(flags), read_task(task, file), as_json)
    elif detached:
        _leave(_filed(Here.open(flags), read_task(task, file), "queued"), as_json)
    else:
        conclude_run(start(Here.open(flags), read_task(task, file)), as_json)


@with_settings(*RUN)
def brief(flags: Flags, task: Task = None, file: File = None, as_json: Json = False) -> None:
    """Print the brief for a task, and stop."""
    _print_brief(Here.open(flags), read_task(task, file), as_json)


def _print_brief(here: Here, task: str, as_json: bool) -> None:
    case = opening.new_case(here.repo, task, here.settings, here.folder)
    settings = here.settings
    with Progress() as progress, open_run(here.repo, here.ledger, case, progress) as one:
        try:
            planner = choose.for_role(settings.planner, "", settings)
        except Inconclusive as error:
            if settings.planner or settings.agent:
                raise
            planner = None
            progress("note", error.cause)
        case.contract = briefing.settle_contract(one, planner)
        for caveat in case.contract.caveats:
            progress("note", caveat)
        words = briefing.brief(one)
    fields = {"brief": words, "contract": case.contract.model_dump()}
    if sys.stdout.isatty() and not as_json:
        Printer(sys.stdout).line(words.rstrip())
    else:
        sys.stdout.write(json_output.dumps(fields) + "\n" if as_json else text.plain(words))


@with_settings(*AGENT, *BUDGETS, *GATE, "reviewer", "yes")
def resume(
    flags: Flags,
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="RUN|ANSWER", help="The run, and then an answer for its blocked agent."),
    ] = None,
    which: Which = None,
    answer: Annotated[str, typer.Option(metavar="TEXT", help="An answer that looks like a case number.")] = "",
    wait: Annotated[int | None, typer.Option(metavar="PID", help="First wait for this process to end.")] = None,
    detached: Detached = False,
    alone: Annotated[bool, typer.Option("--alone", hidden=True)] = False,
    as_json: Json = False,
) -> None:
    """Go on with a run, with its options and a new budget of rounds."""
    words = list(words or [])
    names_one = which is None and words and re.fullmatch(r"[\d-]*", words[0])
    repo, ledger, case = find_run(words.pop(0) if names_one else which)
    options = config.of_flags(flags, [repo.root / case.folder, Path.cwd()])
    if wait:
        process_tree.await_end_of(wait)
    with (
        confirm.pausing_on_signals(),
        Progress() as progress,
        open_run(repo, ledger, case, progress, **options) as one,
    ):
        if alone and case.state not in ("queued", "interrupted"):  # paused, or taken by another worker, meanwhile
            raise UsageError(f"Run {case.number} is {case.state}.", "`dietrich status` lists the runs.")
        if "agent" in options:
            case.agent = ""
            case.session = None
        controls.renew(one, " ".join([*words, answer]).strip(), rejudge=bool(options.keys() & set(GATE)))
        if detached:
            case.state = "queued"
            one.save()
        else:
            one.alone = alone
            conclude_run(attend(one, progress), as_json)
    _leave(case, as_json)


def _leave(case: RunRecord, as_json: bool) -> None:
    detach("resume", case.number, "--alone")
    say(case.number, case, as_json)
    print(f"It works in the background. Follow it with: dietrich log -f {case.number}", file=sys.stderr)
