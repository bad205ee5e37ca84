"""The rules of the gate. Each is a function of the change and the test results, and runs and changes nothing."""

from collections.abc import Callable, Iterable

from dietrich.judge.gate.candidate import Candidate
from dietrich.judge.gate.rules import (
    boundaries,
    checks,
    old_tests,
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
    vanished,
)
from dietrich.judge.gate.runs import TestRuns
from dietrich.model.verdict import Observation

Rule = Callable[[Candidate, TestRuns], Iterable[Observation]]

RULES: list[Rule] = [
    boundaries.check,
    protected.check,
    unfit.check,
    runner_aware.check,
    trivial_comparison.check,
    suite.check,
    untested.check,
    side_effects.check,
    special_case.check,
    old_tests.check,
    vanished.check,
    proof.check,
    checks.check,
    reported.check,
]
