"""The commands that read the ledger."""

import re
import sys
import time
from itertools import islice
from typing import Annotated

import typer

from dietrich.agents.prompts import render
from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich.config.flags import Json, Number
from dietrich.git import Repo
from dietrich.git.diff import patch
from dietrich.ledger import Ledger
from dietrich.model.events import Event
from dietrich.model.run import RunRecord
from dietrich.project import find_run
from dietrich.report import json_output, progress, terminal
from dietrich.report.printer import Printer


def summary(case: RunRecord) -> dict[str, object]:
    own = {"task": case.task, "agent": case.agent or None, "created": case.created, "max_rounds": case.last_round}
    return case.outcome().model_dump() | own | {"tokens": case.tokens, "seconds": round(case.seconds, 1)}


def status(
    everything: Annotated[bool, typer.Option("--all", help="Every run, not only the last twenty.")] = False,
    as_json: Json = False,
) -> None:
    """List the runs, newest first."""
    cases = islice(Ledger(Repo.open().common_dir).runs(), None if everything else 20)
    if as_json:
        runs = list(map(summary, cases))
        print(json_output.dumps((runs[0] if runs else {"status": None, "state": None, "run": None}) | {"runs": runs}))
    elif rows := list(map(_row, cases)):
        Printer(sys.stdout).table([["RUN", "STATE", "ROUND", "COST", "TASK"], *rows])
    else:
        print('There has been no run here. Start one with: dietrich "your task"')


def _row(case: RunRecord) -> list[str]:
    cost = "-" if case.cost is None else f"${case.cost:.2f}"
    budget = f" of ${case.settings.budget:.2f}" if case.settings.budget else ""
    found = case.verdict.findings[:5] if case.kind == "review" else []
    lines = [text.one_line(case.task, 42), *(text.one_line(f"- {one.place} {one.what}", 200) for one in found)]
    rounds = f"{case.round}/{case.last_round}" if case.kind == "run" else "-"
    return [case.number, case.standing, rounds, cost + budget, "\n".join(lines)]


def show(number: Number = None, as_json: Json = False) -> None:
    """Show a run's task, contract and verdict."""
    _, ledger, case = find_run(number, reviews=True)
    contract = case.terms(ledger.instructions(case.number))
    if as_json:
        print(json_output.dumps(summary(case) | {"contract": contract.model_dump(), "waivers": case.waivers}))
        return
    printer = Printer(sys.stdout)
    terminal.verdict(printer, case.outcome(), whole=True)
    printer.line()
    printer.line(case.task, lead="Task: ")
    if case.contract:
        printer.line(render("contract", contract=contract, blanks=False).strip())


def diff(number: Number = None, as_json: Json = False) -> None:
    """Show a run's change. In a pipe it is a patch for `git apply`."""
    repo, ledger, case = find_run(number, reviews=True)
    if case.state == "interrupted":
        from dietrich.run.context import open_run

        with open_run(repo, ledger, case):
            pass  # this takes in what the agent had written
    if not repo.resolve(case.tree, "tree"):
        raise UsageError(f"The change of {case.number} is gone.", "It was discarded, and `dietrich gc` has freed it.")
    change = patch(repo, case.base, case.tree)
    if as_json:
        print(json_output.dumps({"run": case.number, "tree": case.tree, "patch": change.decode(errors="replace")}))
    elif (printer := Printer(sys.stdout)).width:
        shown = re.sub(r"(?m)^index \w+\.\.\w+.*\n", "", change.decode(errors="replace")) or "No change.\n"
        for line in text.plain(shown).split("\n")[:-1]:
            print(printer.paint(line, {"+": "green", "-": "red", "@": "dim", "d": "bold"}.get(line[:1])))
    else:
        sys.stdout.buffer.write(change)


def log(
    number: Number = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Until the run ends, and then its verdict.")] = False,
    as_json: Json = False,
) -> None:
    """Show a run's events."""
    _, ledger, case = find_run(number, reviews=True)
    printer = Printer(sys.stderr if as_json else sys.stdout)
    events = dict[int, Event]()
    while True:
        case = ledger.run(case.number)  # first, so that no event comes after the last look
        events |= (new := ledger.events(case.number, max(events, default=0)))
        for event in new.values() if follow or not as_json else ():
            at = time.strftime("%H:%M:%S", time.localtime(event.time))
            printer.line(event.text, lead=f"{at}  {progress.LEADS.get(event.kind, '')}", lead_style="dim")
        if not follow or case.state not in ("queued", "running"):
            break
        time.sleep(0.2)
    if as_json:
        print(json_output.dumps(summary(case) | {"events": [event.model_dump() for event in events.values()]}))
    elif follow:
        terminal.verdict(printer, case.outcome())
