"""`dietrich board`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich.cli import confirm
from dietrich.cli.runs import summary
from dietrich.cli.work import Task, read_task
from dietrich.config.flags import RUN, Flags, Json, with_settings
from dietrich.git import Repo
from dietrich.ledger import Ledger
from dietrich.model.run import RunRecord
from dietrich.model.verdict import EXIT_CODES
from dietrich.project import Here
from dietrich.report import json_output
from dietrich.report.output import say
from dietrich.report.printer import Printer
from dietrich.run import board as cards
from dietrich.run import opening
from dietrich.run.detach import detach

board = typer.Typer(help="Queue many tasks, and work them off side by side.", no_args_is_help=True)


@board.command("add")
@with_settings(*RUN)
def add(
    flags: Flags,
    task: Task = None,
    after: Annotated[list[str] | None, typer.Option(metavar="RUN", help="Start only when this has landed.")] = None,
    file: Annotated[Path | None, typer.Option("--file", metavar="F", help="A Markdown checklist of tasks.")] = None,
    later: Annotated[str | None, typer.Option(metavar="RUN", help="What this run's planner left for later.")] = None,
    as_json: Json = False,
) -> None:
    """Put a task on the board, with the options of `run`."""
    here = Here.open(flags)
    if sum(map(bool, (task, file, later))) > 1:
        raise UsageError("There is more than one source of tasks.", "Give a task, --file or --later.")
    parents = [here.ledger.run(number) for number in [*(after or []), *filter(None, [later])]]
    if dead := [one for one in parents if one.state == "discarded" or one.kind == "review"]:
        raise UsageError(f"{dead[0].number} will never land.", "Name another run, or none.")
    items = (
        cards.checklist(text.read(file))
        if file
        else _left_by(parents[-1])
        if later
        else [(read_task(task, None), None)]
    )
    new = [opening.new_case(here.repo, words, here.settings, here.folder) for words, _ in items]
    opening.check_prospects(here.repo, here.settings)
    for card, (_, nested_in) in zip(new, items, strict=True):
        card.kind = "card"
        card.after = [one.number for one in (*parents, *([] if nested_in is None else [new[nested_in]]))]
        opening.file_case(here.repo, here.ledger, card)
    lines = [f"{card.number}  {text.one_line(card.task, 66)}" for card in new]
    say("\n".join([*lines, "Next: dietrich board work"]), new[0], as_json, cards=[card.number for card in new])


def _left_by(case: RunRecord) -> list[tuple[str, int | None]]:
    """On one line and behind a word, a planner's text cannot pass for a field that the user wrote."""
    if not case.contract or not case.contract.later:
        raise UsageError(
            f"Run {case.number} left nothing for later.", f"`dietrich show {case.number}` shows its contract."
        )
    return [(f"Next: {text.one_line(task, 2000)}", None) for task in case.contract.later]


def _show(repo: Repo, ledger: Ledger, as_json: bool) -> list[RunRecord]:
    found = cards.cards(ledger)
    waiting = {card.number: cards.obstacle(repo, ledger, card) for card in found if card.state == "queued"}
    if as_json:
        print(
            json_output.dumps(
                {"cards": [summary(one) | {"after": one.after, "waiting": waiting.get(one.number)} for one in found]}
            )
        )
    elif found:
        notes = {number: f"\n{why}" for number, why in waiting.items() if why}
        rows = [[one.number, one.standing, text.one_line(one.task, 54) + notes.get(one.number, "")] for one in found]
        Printer(sys.stdout).table([["RUN", "STATE", "TASK"], *rows])
    else:
        print('The board is empty. Add to it with: dietrich board add "your task"')
    return found


@board.command("list")
def listing(as_json: Json = False) -> None:
    """List the cards, and what each waits for."""
    repo = Repo.open()
    _show(repo, Ledger(repo.common_dir), as_json)


@board.command("work")
def work(
    width: Annotated[int, typer.Option("-j", "--jobs", metavar="N", min=1, help="Cards at a time.")] = 1,
    as_json: Json = False,
) -> None:
    """Work the board off. Exits 0 when every card has landed."""
    repo = Repo.open()
    page = Printer(sys.stderr)
    ledger = Ledger(repo.common_dir)

    def tell(card: RunRecord) -> None:
        page.line(text.one_line(card.task, 54), lead=f"{card.number}  {card.standing}  ", lead_style=card.standing)

    with confirm.pausing_on_signals():
        cards.work(repo, ledger, width, lambda number: detach("resume", number, "--alone"), tell)
    left = [card for card in _show(repo, ledger, as_json) if not card.landed]
    raise typer.Exit(min((card.outcome().exit_code or EXIT_CODES["needs-you"] for card in left), default=0))
