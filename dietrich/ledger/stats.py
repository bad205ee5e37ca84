"""Each agent's track record, added up from the runs that have ended."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from dietrich.ledger import Ledger


@dataclass
class Track:
    runs: int = 0
    green: int = 0
    rounds: int = 0
    cost_usd: float | None = None
    seconds: float = 0.0
    findings: Counter[str] = field(default_factory=Counter)
    false_claims: list[dict[str, str]] = field(default_factory=list)


def by_agent(ledger: Ledger) -> dict[str, Track]:
    """A run that a person had to accept was not green. A round counts for whoever worked it."""
    tracks = defaultdict[str, Track](Track)
    for case in (case for case in ledger.cases(states=["ended", "discarded"]) if case.round):
        track = tracks[case.agent]
        track.runs += 1
        track.green += case.landed and not case.waivers
        track.rounds += case.round
        track.seconds += case.seconds
        if case.cost is not None:
            track.cost_usd = (track.cost_usd or 0) + case.cost
        for one in case.rounds:
            tracks[one.agent].findings.update(one.rules)
            if one.false_claim:
                date = time.strftime("%F", time.localtime(one.time))
                tracks[one.agent].false_claims.append({"run": case.number, "date": date, "quote": one.false_claim})
    return dict(sorted(tracks.items()))
