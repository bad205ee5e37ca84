"""`dietrich stats`."""

import sys

from dietrich.config.flags import Json
from dietrich.git import Repo
from dietrich.ledger import Ledger
from dietrich.ledger.stats import TrackRecord, by_agent
from dietrich.report import json_output
from dietrich.report.output import NEW_RUN, say
from dietrich.report.printer import Printer


def stats(as_json: Json = False) -> None:
    """Show each agent's track record in this repository."""
    tracks = by_agent(Ledger(Repo.open().common_dir))
    printer = Printer(sys.stdout)
    if as_json:
        print(json_output.dumps({"agents": {name: _fields(track) for name, track in tracks.items()}}))
        return
    if not tracks:
        say("No agent has worked here yet.", None, as_json, NEW_RUN)
        return
    printer.line("Rounds, cost and time are averages per run.")
    for name, track in tracks.items():
        printer.line()
        _show(printer, name, track)


def _fields(track: TrackRecord) -> dict[str, object]:
    rounded = {"cost_usd": track.cost_usd and round(track.cost_usd, 4), "seconds": round(track.seconds, 1)}
    return vars(track) | rounded | {"findings": dict(track.findings.most_common(5))}


def _show(printer: Printer, name: str, track: TrackRecord) -> None:
    runs = track.runs or 1
    green = f"{track.green} of {track.runs} green ({track.green / runs:.0%})"
    cost = "no cost reported" if track.cost_usd is None else f"${track.cost_usd / runs:.2f}"
    figures = f"{track.rounds / runs:.1f} rounds, {cost}, {track.seconds / runs:.0f} s"
    printer.line(f"{green}; {figures}", lead=f"{name}: ", lead_style="bold")
    findings = ", ".join(f"{rule} ({count})" for rule, count in track.findings.most_common(5))
    printer.line(findings or "none", lead="  Findings: ")
    printer.line(str(len(track.false_claims)), lead="  False claims: ")
    for claim in track.false_claims[:5]:
        printer.line(f'"{claim["quote"]}"', lead=f"    {claim['date']}  {claim['run']}  ")
