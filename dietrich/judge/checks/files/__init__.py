"""May these files be changed, are they fit to commit, and do they parse?"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from dietrich.judge.change.candidate import Candidate
from dietrich.judge.change.evidence import Evidence
from dietrich.judge.checks.files import boundaries, parses, parsing, protected, unfit
from dietrich.model.verdict import Observation
from dietrich.suites.base import Base
from dietrich_adapters.ecosystems.code.syntax import Fault


@dataclass(frozen=True)
class SyntaxFaults:
    by_path: dict[str, Fault] = field(default_factory=dict)
    """The new syntax error of each changed file that has one, or may have."""


def measure(candidate: Candidate, base: Base, earlier: Evidence) -> SyntaxFaults:
    return SyntaxFaults(parsing.faults(candidate, base))


def without_running(candidate: Candidate) -> SyntaxFaults:
    return SyntaxFaults(parsing.faults(candidate))


def findings(candidate: Candidate, faults: SyntaxFaults) -> Iterator[Observation]:
    yield from boundaries.check(candidate)
    yield from protected.check(candidate)
    yield from unfit.check(candidate)
    yield from parses.check(candidate, faults.by_path)
