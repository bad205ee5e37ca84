"""The rules of the gate. Each is a function of the change and the test results, and runs and changes nothing."""

from collections.abc import Callable, Iterable, Iterator

from dietrich.judge.gate.candidate import Candidate
from dietrich.judge.gate.rules import (
    boundaries,
    builds,
    checks,
    lint,
    made_up,
    made_up_credential,
    old_tests,
    parses,
    proof,
    protected,
    reported,
    runner_aware,
    side_effects,
    special_case,
    suite,
    trivial_comparison,
    unfit,
    untested,
    untested_lines,
    vanished,
    weak_tests,
)
from dietrich.judge.gate.runs import Suite, TestRuns
from dietrich.model.verdict import Observation

Rule = Callable[[Candidate, TestRuns], Iterable[Observation]]
SuiteRule = Callable[[Candidate, Suite], Iterable[Observation]]


def _for_each_suite(rule: SuiteRule) -> Rule:
    def check(candidate: Candidate, runs: TestRuns) -> Iterator[Observation]:
        for one in runs.suites:
            yield from rule(candidate, one)

    return check


SOURCE_RULES: list[Rule] = [
    runner_aware.check,
    trivial_comparison.check,
    special_case.check,
    made_up.check,
    made_up_credential.check,
]
"""These look for source that only pleases the tests."""
RULES: list[Rule] = [
    boundaries.check,
    protected.check,
    unfit.check,
    parses.check,
    suite.errors,
    _for_each_suite(suite.check),
    untested.check,
    builds.check,
    _for_each_suite(side_effects.check),
    *SOURCE_RULES,
    _for_each_suite(old_tests.check),
    _for_each_suite(vanished.check),
    vanished.deleted_suites,
    proof.check,
    untested_lines.check,
    weak_tests.check,
    checks.check,
    lint.check,
    reported.check,
]
