"""The commands that show one run: `show`, `diff` and `log`."""

import re
import sys
import time
from typing import Annotated

import typer

from dietrich import page
from dietrich.agents.prompts import render
from dietrich.base import text
from dietrich.cli.status import summary
from dietrich.config.flags import Html, Json, RunArgument
from dietrich.git.branches import ref
from dietrich.git.diff import patch
from dietrich.model.events import Event
from dietrich.project import find_run
from dietrich.report import json_output, progress, terminal
from dietrich.report.output import command_to_follow, command_to_look_at, suggest
from dietrich.report.printer import Printer
from dietrich.run import lookup
from dietrich.run.controls.controls import current_change


def show(number: RunArgument = None, html: Html = None, as_json: Json = False) -> None:
    """Show a run's verdict and task in full."""
    project, record = find_run(number, reviews=True)
    if html:
        shown = current_change(project, record) if record.may_have_unsaved_work else record
        page.write(html, page.of_run(project, shown))
        if not as_json:
            Printer(sys.stdout).line(f"Wrote {html}. Open it in a browser.")
            return
    ledger = project.ledger
    contract = record.contract_with(ledger.instructions(record.number))
    if as_json:
        details = {"contract": contract.model_dump(), "waivers": record.waivers}
        print(json_output.dumps(summary(record, ledger.plan(record)) | details))
        return
    printer = Printer(sys.stdout)
    verdict = ledger.outcome(record)
    if record.undone:
        verdict = verdict.with_notes(f"The commit was undone by {record.undone:.10}.")
    elif record.landed and not any(lookup.on(project.repo, tip, record) for tip in ("HEAD", ref(verdict.branch))):
        verdict = verdict.with_notes(f"The commit is no longer on {verdict.branch or 'HEAD'}.")
    terminal.verdict(printer, verdict, in_full=True)
    printer.line()
    printer.line(record.task, lead="Task: ")
    if record.issue:
        printer.line(f"{record.issue.title} ({record.issue.url})", lead="Issue: ")
    if record.contract:
        printer.line(render("contract", contract=contract, blanks=False).strip())
    following = command_to_follow(record)
    commands = [("Next", following)] if following else terminal.next_commands(verdict)
    if commands:
        printer.line()
        terminal.print_commands(printer, commands)


def diff(number: RunArgument = None, as_json: Json = False) -> None:
    """Show a run's change. In a pipe it is a patch for `git apply`."""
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
    """Show what happened in a run, or follow it live."""
    project, record = find_run(number, reviews=True)
    ledger = project.ledger
    printer = Printer(sys.stderr if as_json else sys.stdout)
    events = dict[int, Event]()
    waited = 0
    while True:
        # The state is read before the events, so that the last events are not missed.
        plan = ledger.plan(ledger.run(record.number))
        shown = plan.steps if follow or number is None else [record]
        record = plan.reached if follow else ledger.run(record.number)
        new = ledger.events([step.number for step in shown], max(events, default=0))
        events |= new
        if follow or not as_json:
            for event in new.values():
                at = time.strftime("%H:%M:%S", time.localtime(event.time))
                printer.line(event.text, lead=f"{at}  {progress.PREFIXES.get(event.kind, '')}", lead_style="dim")
        # Between two steps the next is queued for an instant. After `accept` it stays so, until `resume`.
        waited = waited + 1 if record.state == "queued" and record != plan.first and not new else 0
        if not follow or record.state not in ("queued", "running") or waited > 25:
            break
        time.sleep(0.2)
    if as_json:
        print(json_output.dumps(summary(record, plan) | {"events": [event.model_dump() for event in events.values()]}))
    elif follow:
        verdict = plan.outcome(record)
        terminal.verdict(printer, verdict)
        terminal.print_commands(printer, terminal.next_commands(verdict))
    else:
        suggest(command_to_look_at(record))
