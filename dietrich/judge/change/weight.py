"""Decides what a gap in the proof costs. That depends on its weight, on `proof`, and on whether this is a run."""

from enum import IntEnum

from dietrich.judge.change.candidate import Candidate
from dietrich.model.verdict import Finding


class Weight(IntEnum):
    HINT = 0
    """It is only ever reported."""
    GAP = 1
    """It is reported. With `--proof strict` this and all heavier ones need a person."""
    GOES_BACK = 2
    """In a run it goes back to the agent once, and is then reported."""
    HOLDS = 3
    """In a run it goes back to the agent once, and then needs a person."""


def weighed(finding: Finding, weight: Weight, candidate: Candidate) -> Finding:
    is_binding = candidate.settings.proof == "strict" and weight >= Weight.GAP
    blocks = is_binding or (candidate.is_of_a_run and weight == Weight.HOLDS)
    goes_back = candidate.is_of_a_run and (blocks or weight >= Weight.GOES_BACK)
    severity = "major" if blocks else "minor"
    return finding.but(status="needs-you" if blocks else None, severity=severity, goes_back=goes_back)
