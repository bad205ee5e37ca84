"""The commands that read the ledger."""

import re
import sys
import time
from itertools import islice
from typing import Annotated

import typer

from dietrich.agents.prompts import render
from dietrich.base import text
from dietrich.config.flags import Json, RunArgument
from dietrich.git import Repo
from dietrich.git.diff import patch
from dietrich.ledger import Ledger
from dietrich.model.events import Event
from dietrich.model.run import RunRecord
from dietrich.project import find_run
from dietrich.report import json_output, progress, terminal
from dietrich.report.printer import Printer


def summary(record: RunRecord) -> dict[str, object]:
    return record.outcome().model_dump() | {
        "task": record.task,
        "agent": record.agent or None,
        "created": record.created,
        "max_rounds": record.last_round,
        "tokens": record.tokens,
        "seconds": round(record.seconds, 1),
    }


def status(
    everything: Annotated[bool, typer.Option("--all", help="List every run, not only the last twenty.")] = False,
    as_json: Json = False,
) -> None:
    """List the runs, newest first."""
    records = islice(Ledger(Repo.open().common_dir).runs(), None if everything else 20)
    if as_json:
        runs = list(map(summary, records))
        latest = runs[0] if runs else {"status": None, "state": None, "run": None}
        print(json_output.dumps(latest | {"runs": runs}))
    elif rows := list(map(_row, records)):
        Printer(sys.stdout).table([["RUN", "STATE", "ROUND", "COST", "TASK"], *rows])
    else:
        print('There has been no run here. Start one with: dietrich "your task"')


def _row(record: RunRecord) -> list[str]:
    cost = "-" if record.cost is None else f"${record.cost:.2f}"
    budget = f" of ${record.settings.budget:.2f}" if record.settings.budget else ""
    found = record.verdict.findings[:5] if record.kind == "review" else []
    lines = [text.one_line(record.task, 42), *(text.one_line(f"- {one.place} {one.what}", 200) for one in found)]
    rounds = f"{record.round}/{record.last_round}" if record.kind == "run" else "-"
    return [record.number, record.status_word, rounds, cost + budget, "\n".join(lines)]


def show(number: RunArgument = None, as_json: Json = False) -> None:
    """Show a run's task, contract and verdict."""
    project, record = find_run(number, reviews=True)
    ledger = project.ledger
    contract = record.contract_with(ledger.instructions(record.number))
    if as_json:
        print(json_output.dumps(summary(record) | {"contract": contract.model_dump(), "waivers": record.waivers}))
        return
    printer = Printer(sys.stdout)
    terminal.verdict(printer, record.outcome(), in_full=True)
    printer.line()
    printer.line(record.task, lead="Task: ")
    if record.contract:
        printer.line(render("contract", contract=contract, blanks=False).strip())


def diff(number: RunArgument = None, as_json: Json = False) -> None:
    """Show a run's change. In a pipe it is a patch for `git apply`."""
    from dietrich.run.controls import current_change

    project, record = find_run(number, reviews=True)
    record = current_change(project, record)
    change = patch(project.repo, record.base, record.tree)
    if as_json:
        print(json_output.dumps({"run": record.number, "tree": record.tree, "patch": change.decode(errors="replace")}))
    elif (printer := Printer(sys.stdout)).width:
        shown = re.sub(r"(?m)^index \w+\.\.\w+.*\n", "", change.decode(errors="replace")) or "No change.\n"
        for line in text.plain(shown).split("\n")[:-1]:
            print(printer.paint(line, {"+": "green", "-": "red", "@": "dim", "d": "bold"}.get(line[:1])))
    else:
        sys.stdout.buffer.write(change)


def log(
    number: RunArgument = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Follow the run, then show its verdict.")] = False,
    as_json: Json = False,
) -> None:
    """Show a run's events."""
    project, record = find_run(number, reviews=True)
    ledger = project.ledger
    printer = Printer(sys.stderr if as_json else sys.stdout)
    events = dict[int, Event]()
    while True:
        record = ledger.run(record.number)  # Read the state before the events, so that the last events are not missed.
        new = ledger.events(record.number, max(events, default=0))
        events |= new
        if follow or not as_json:
            for event in new.values():
                at = time.strftime("%H:%M:%S", time.localtime(event.time))
                printer.line(event.text, lead=f"{at}  {progress.PREFIXES.get(event.kind, '')}", lead_style="dim")
        if not follow or record.state not in ("queued", "running"):
            break
        time.sleep(0.2)
    if as_json:
        print(json_output.dumps(summary(record) | {"events": [event.model_dump() for event in events.values()]}))
    elif follow:
        terminal.verdict(printer, record.outcome())
