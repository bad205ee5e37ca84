"""Adds up each agent's track record from the runs that have ended."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from dietrich.ledger import Ledger


@dataclass
class TrackRecord:
    runs: int = 0
    green: int = 0
    rounds: int = 0
    cost_usd: float | None = None
    seconds: float = 0.0
    findings: Counter[str] = field(default_factory=Counter)
    false_claims: list[dict[str, str]] = field(default_factory=list)


def by_agent(ledger: Ledger) -> dict[str, TrackRecord]:
    """A run that the user had to accept does not count as green. A round's findings count for that round's agent."""
    tracks = defaultdict[str, TrackRecord](TrackRecord)
    for record in ledger.runs(states=["ended", "discarded"]):
        if not record.round:
            continue
        track = tracks[record.agent]
        track.runs += 1
        if record.landed and not record.waivers:
            track.green += 1
        track.rounds += record.round
        track.seconds += record.seconds
        if record.cost is not None:
            track.cost_usd = (track.cost_usd or 0) + record.cost
        for judged in record.rounds:
            tracks[judged.agent].findings.update(judged.rules)
            if judged.false_claim:
                date = time.strftime("%F", time.localtime(judged.time))
                tracks[judged.agent].false_claims.append(
                    {"run": record.number, "date": date, "quote": judged.false_claim}
                )
    return dict(sorted(tracks.items()))
