"""The command `dietrich status`, and the summary of a run that other commands print too."""

import sys
from itertools import islice
from typing import Annotated

import typer

from dietrich.base import text
from dietrich.config.flags import Json
from dietrich.git import Repo
from dietrich.model.plan import Plan
from dietrich.model.run import RunRecord
from dietrich.model.settings import Settings
from dietrich.project import Project
from dietrich.report import json_output
from dietrich.report.output import NEW_RUN, command_to_look_at, say, suggest
from dietrich.report.printer import Printer


def summary(record: RunRecord, plan: Plan | None = None) -> dict[str, object]:
    """With its plan, the summary has all steps and the whole cost."""
    return (plan.outcome(record) if plan else record.outcome()).model_dump() | {
        "task": record.task,
        "job": record.job or record.number,
        "amends": record.amends or None,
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
    ledger = Project(Repo.open(), "", Settings()).ledger
    records = list(islice(ledger.runs(), None if everything else 20))
    urls = (record.verdict.pull_request for record in records if ledger.is_followed(record))
    followed = list(dict.fromkeys(filter(None, urls)))
    if as_json:
        plan = ledger.plan(records[0]) if records else None
        latest = summary(plan.reached, plan) if plan else {"status": None, "state": None, "run": None}
        print(json_output.dumps(latest | {"runs": list(map(summary, records)), "following": followed}))
    elif rows := [_row(record, ledger.plan(record)) for record in records]:
        printer = Printer(sys.stdout)
        printer.table([["RUN", "STATE", "ROUND", "COST", "TASK"], *rows])
        for url in followed:
            printer.line(f"Following {url}")
        suggest(command_to_look_at(ledger.plan(records[0]).reached))
    else:
        say("There has been no run here.", None, as_json, NEW_RUN)


def _row(record: RunRecord, plan: Plan) -> list[str]:
    cost = "-" if record.cost is None else f"${record.cost:.2f}"
    budget = f" of ${record.settings.budget:.2f}" if record.settings.budget else ""
    found = record.verdict.findings[:5] if record.kind == "review" else []
    part = f"Step {plan.position(record)}/{len(plan.steps)}: " if len(plan.steps) > 1 else ""
    title = text.one_line(("Amendment: " if record.amends else part) + record.title, 42)
    lines = [title, *(text.one_line(f"- {finding.place} {finding.what}", 200) for finding in found)]
    rounds = f"{record.round}/{record.last_round}" if record.kind == "run" else "-"
    return [record.number, record.status_word, rounds, cost + budget, "\n".join(lines)]
