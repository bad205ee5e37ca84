"""Do the old tests still pass on the new source, and do they all still run?"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from dietrich.judge.change.candidate import Candidate
from dietrich.judge.change.evidence import Evidence
from dietrich.judge.checks.old_tests import broken, vanished
from dietrich.judge.checks.old_tests.comparison import Comparison, compare
from dietrich.judge.checks.suite import flaky
from dietrich.judge.checks.suite.runs import Suites
from dietrich.model.verdict import Observation
from dietrich.suites.base import Base
from dietrich.suites.baseline import Baseline


@dataclass(frozen=True)
class OldTests:
    comparisons: list[Comparison] = field(default_factory=list)
    deleted_suites: list[Baseline] = field(default_factory=list)


def measure(candidate: Candidate, base: Base, earlier: Evidence) -> OldTests:
    suites = earlier.of(Suites)
    if suites.has_failed:
        return OldTests([], suites.deleted)
    tested = [suite for suite in suites.ran if not suite.baseline.no_tests]
    return OldTests([compare(candidate, base.runner, suite) for suite in tested], suites.deleted)


def findings(candidate: Candidate, old_tests: OldTests) -> Iterator[Observation]:
    for comparison in old_tests.comparisons:
        yield from comparison.notes
        if comparison.flaky:
            yield flaky.finding(comparison.flaky)
        yield from broken.check(candidate, comparison)
        yield from vanished.check(candidate, comparison)
        if candidate.contract.repairs_tests and comparison.suite.after.ran_tests > comparison.suite.before.ran_tests:
            yield from vanished.dropped_by_repair(candidate, comparison.suite)
    yield from vanished.deleted_suites(candidate, old_tests.deleted_suites)
