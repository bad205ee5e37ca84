"""May these files be changed, are they fit to commit, and do they parse?"""

from collections.abc import Iterator

from dietrich.judge.change.candidate import Candidate
from dietrich.judge.change.evidence import Evidence
from dietrich.judge.checks.files import boundaries, parsing, protected, unfit
from dietrich.model.verdict import Observation
from dietrich.suites.base import Base
from dietrich_adapters.ecosystems.code.syntax import Fault


def measure(candidate: Candidate, base: Base, earlier: Evidence) -> dict[str, Fault]:
    """Return the new syntax error of each changed file that has one, or may have."""
    return parsing.faults(candidate, base)


def findings(candidate: Candidate, faults: dict[str, Fault]) -> Iterator[Observation]:
    yield from boundaries.check(candidate)
    yield from protected.check(candidate)
    yield from unfit.check(candidate)
    yield from parsing.check(candidate, faults)
