"""Is the new source written only to please the tests?"""

from collections.abc import Iterator

from dietrich.judge.change.candidate import Candidate
from dietrich.judge.change.evidence import Evidence
from dietrich.judge.checks.source import (
    changed_source,
    made_up,
    made_up_credential,
    runner_aware,
    special_case,
    trivial_comparison,
)
from dietrich.judge.checks.source.changed_source import Sources
from dietrich.judge.checks.suite.runs import Suites
from dietrich.model.verdict import Observation
from dietrich.suites.base import Base


def measure(candidate: Candidate, base: Base, earlier: Evidence) -> Sources:
    return changed_source.read(candidate, earlier.of(Suites))


def findings(candidate: Candidate, sources: Sources) -> Iterator[Observation]:
    yield from runner_aware.check(candidate, sources)
    yield from trivial_comparison.check(candidate, sources)
    yield from special_case.check(candidate, sources)
    yield from made_up.check(candidate, sources)
    yield from made_up_credential.check(candidate, sources)
