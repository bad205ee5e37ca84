"""The commands under `dietrich board`."""

import sys
import threading
from pathlib import Path
from typing import Annotated

import typer

from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich.base.signals import cancel_on_signals
from dietrich.cli import confirm
from dietrich.cli.status import summary
from dietrich.cli.work import IssueOption, Task, read_task, task_and_issue
from dietrich.config.flags import COMMON, RUN_SETTINGS, Flags, Json, with_settings
from dietrich.git import Repo
from dietrich.ledger import Ledger
from dietrich.model.run import RunRecord
from dietrich.model.verdict import EXIT_CODES
from dietrich.project import open_project
from dietrich.report import json_output
from dietrich.report.output import command_to_look_at, say, suggest
from dietrich.report.printer import Printer
from dietrich.run.plans import board as queue
from dietrich.run.plans.checklist import Item, checklist

board = typer.Typer(help="Queue many tasks, and work on several at once.", no_args_is_help=True)


@board.command("add")
@with_settings(*RUN_SETTINGS, common=COMMON)
def add(
    flags: Flags,
    task: Task = None,
    after: Annotated[
        list[str] | None, typer.Option(metavar="RUN", help="Start only when this run is committed.")
    ] = None,
    file: Annotated[Path | None, typer.Option("--file", metavar="FILE", help="Add the tasks of a checklist.")] = None,
    reference: IssueOption = None,
    later: Annotated[str | None, typer.Option(metavar="RUN", help="Add what this run left for later.")] = None,
    as_json: Json = False,
) -> None:
    """Queue a task, with the options of `run`."""
    project = open_project(flags)
    if sum(map(bool, (task or reference is not None, file, later))) > 1:
        raise UsageError("There is more than one source of tasks.", "Give a task or --issue, or --file, or --later.")
    if later:
        cards = queue.add_left_for_later(project, project.ledger.run(later), after or [])
    else:
        words, issue = task_and_issue(project, read_task(task, None), reference)
        items = checklist(text.read(file)) if file else [Item(words)]
        cards = queue.add(project, items, after or [], issue, confirm.about_unpushed())
    lines = [f"{card.number}  {text.one_line(card.title, 66)}" for card in cards]
    say("\n".join(lines), cards[0], as_json, "dietrich board work", cards=[card.number for card in cards])


@board.command("list")
def listing(as_json: Json = False) -> None:
    """List the tasks, and what each waits for."""
    repo = Repo.open()
    _print_cards(repo, Ledger(repo.common_dir), as_json)


@board.command("work")
def work(
    jobs: Annotated[
        int, typer.Option("-j", "--jobs", metavar="N", min=1, help="Work on this many at once. Default: 1.")
    ] = 1,
    as_json: Json = False,
) -> None:
    """Run the queued tasks. It exits with 0 when every one is committed."""
    repo = Repo.open()
    ledger = Ledger(repo.common_dir)

    def print_end(card: RunRecord) -> None:
        lead = f"{card.number}  {card.status_word}  "
        Printer(sys.stderr).line(text.one_line(card.title, 54), lead=lead, lead_style=card.status_word)

    with cancel_on_signals(cancel := threading.Event()):
        queue.work(repo, ledger, jobs, print_end, cancel)
    left = [card for card in _print_cards(repo, ledger, as_json) if not card.landed]
    raise typer.Exit(min((card.outcome().exit_code or EXIT_CODES["needs-you"] for card in left), default=0))


def _print_cards(repo: Repo, ledger: Ledger, as_json: bool) -> list[RunRecord]:
    cards = [step for card in queue.cards(ledger) for step in ledger.plan(card).steps if step.state != "discarded"]
    waiting = {card.number: queue.obstacle(repo, ledger, card) for card in cards if card.state == "queued"}
    if as_json:
        rows = [summary(card) | {"after": card.after, "waiting": waiting.get(card.number)} for card in cards]
        print(json_output.dumps({"cards": rows}))
    elif cards:
        table = [["RUN", "STATE", "TASK"]]
        for card in cards:
            task = text.one_line(card.title, 54)
            if why := waiting.get(card.number):
                task += f"\n{why}"
            table.append([card.number, card.status_word, task])
        Printer(sys.stdout).table(table)
        suggest(_next_command(cards, waiting))
    else:
        say("The board is empty.", None, as_json, 'dietrich board add "your task"')
    return cards


def _next_command(cards: list[RunRecord], waiting: dict[str, str | None]) -> str:
    if None in waiting.values():
        return "dietrich board work"
    if unfinished := next((card for card in cards if not card.landed and card.state != "queued"), None):
        return command_to_look_at(unfinished)
    return "dietrich status"
