"""Reports which tests prove the change: they fail without it and pass with it. `require-proof` demands one."""

from collections import defaultdict
from collections.abc import Iterator
from enum import Enum

from dietrich.base import text
from dietrich.judge.gate.candidate import Candidate
from dietrich.judge.gate.runs import TestRuns
from dietrich.model.result import Result
from dietrich.model.verdict import Checked, Finding, Observation


class OnOldSource(Enum):
    ASSERTION = "fails on an assertion"
    ERROR = "fails with an error, not on an assertion"
    NOT_LOADED = "fails on an import or build error, not on an assertion"
    PASSES = "passes too"
    NOT_RUN = "does not run"


def check(candidate: Candidate, runs: TestRuns) -> Iterator[Observation]:
    if not runs.suite or not runs.old_tests or not runs.harness.leaves_source(candidate.paths):
        return
    before = runs.suite.before
    after = runs.suite.after
    passing = [name for name, test in after.tests.items() if test.status == "passed" and name not in runs.flaky]
    if fixed := [name for name in passing if name in before.failures]:
        yield Checked(what=f"This failed before the change, and passes now: {text.some(fixed, 3)}.")
    fails_only_before = not before.clean and not before.failures and after.clean
    is_proven = bool(fixed) or fails_only_before
    if runs.new_tests and not after.runners:
        passes = runs.new_tests.on_old_source.clean
        is_proven |= not passes
        yield Checked(what=f"On the old source, the new tests {'pass too' if passes else 'fail'}.")
    elif runs.new_tests:
        groups: dict[OnOldSource, list[str]] = defaultdict(list)
        for test in runs.new_tests.tests:
            outcome = _outcome(test.id, runs.new_tests.on_old_source)
            fails = outcome not in (OnOldSource.PASSES, OnOldSource.NOT_RUN)
            is_proven |= fails
            if fails or test.id not in before.tests:
                groups[outcome].append(test.id)
        for outcome, names in groups.items():
            yield Checked(what=f"On the old source, this {outcome.value}: {text.some(names, 3)}.")
    if candidate.settings.require_proof and not is_proven:
        yield Finding(
            rule="no-proof",
            status="red",
            what="No test fails without this change to the source.",
            why="`require-proof` asks for a test that goes from failing to passing.",
            fix="Add a test that shows what the change fixes or adds.",
        )


def _outcome(name: str, result: Result) -> OnOldSource:
    if not (test := result.tests.get(name)):
        return OnOldSource.NOT_RUN if result.clean else OnOldSource.NOT_LOADED
    if test.status == "failed":
        return OnOldSource.ASSERTION if test.assertion else OnOldSource.ERROR
    return OnOldSource.PASSES if test.ran else OnOldSource.NOT_RUN
