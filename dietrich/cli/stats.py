"""`dietrich stats`."""

import sys
import time
from collections import Counter
from typing import Any

from dietrich.case import Case
from dietrich.cli.options import Json
from dietrich.git import Repo
from dietrich.ledger import Ledger
from dietrich.report import data
from dietrich.report.page import Page


def _record(agent: str, cases: list[Case]) -> dict[str, Any]:
    """A run that a person had to accept was not green. A round counts for whoever worked it."""
    own = [case for case in cases if case.agent == agent]
    rounds = [(case, one) for case in cases for one in case.rounds if one.agent == agent]
    costs = [case.cost for case in own if case.cost is not None]
    claims = [(case, one) for case, one in rounds if one.false_claim]
    return {
        "runs": len(own),
        "green": sum(case.landed and not case.waivers for case in own),
        "rounds": sum(case.round for case in own),
        "cost_usd": round(sum(costs), 4) if costs else None,
        "seconds": round(sum(case.seconds for case in own), 1),
        "findings": dict(Counter(rule for _, one in rounds for rule in one.rules).most_common(5)),
        "false_claims": [
            {"run": case.number, "date": time.strftime("%F", time.localtime(one.time)), "quote": one.false_claim}
            for case, one in claims
        ],
    }


def stats(as_json: Json = False) -> None:
    """Show each agent's track record in this repository."""
    cases = [case for case in Ledger(Repo.open().common_dir).cases("state IN ('ended', 'discarded')") if case.round]
    names = sorted({case.agent for case in cases} | {one.agent for case in cases for one in case.rounds})
    records, page = {name: _record(name, cases) for name in names}, Page(sys.stdout)
    if as_json:
        print(data.dumps({"agents": records}))
        return
    page.line("No agent has worked here yet." if not records else "Rounds, cost and time are for each run, on average.")
    for name, one in records.items():
        runs = one["runs"] or 1
        cost = "no cost reported" if one["cost_usd"] is None else f"${one['cost_usd'] / runs:.2f}"
        figures = f"{one['rounds'] / runs:.1f} rounds, {cost}, {one['seconds'] / runs:.0f} s"
        page.line()
        page.line(
            f"{one['green']} of {one['runs']} green ({one['green'] / runs:.0%}); {figures}",
            lead=f"{name}: ",
            lead_style="bold",
        )
        page.line(
            ", ".join(f"{rule} ({count})" for rule, count in one["findings"].items()) or "none", lead="  Findings: "
        )
        page.line(str(len(one["false_claims"])), lead="  False claims: ")
        for claim in one["false_claims"][:5]:
            page.line(f'"{claim["quote"]}"', lead=f"    {claim['date']}  {claim['run']}  ")
