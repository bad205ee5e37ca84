"""Reports which tests prove the change: they fail without it and pass with it. `require-proof` demands one."""

from collections import defaultdict
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from dietrich.base import text
from dietrich.judge.gate.candidate import Candidate
from dietrich.judge.gate.runs import Suite, TestRuns
from dietrich.model.result import Result
from dietrich.model.verdict import Checked, Finding, Observation


class OnOldSource(Enum):
    ASSERTION = "fails on an assertion"
    ERROR = "fails with an error, not on an assertion"
    NOT_LOADED = "fails on an import or build error, not on an assertion"
    PASSES = "passes too"
    NOT_RUN = "does not run"

    @property
    def is_failure(self) -> bool:
        return self not in (OnOldSource.PASSES, OnOldSource.NOT_RUN)


def check(candidate: Candidate, runs: TestRuns) -> Iterator[Observation]:
    compared = [suite for suite in runs.suites if suite.old_tests and suite.harness.leaves_source(candidate.paths)]
    evidence = [one for suite in compared for one in _evidence(suite)]
    yield from (Checked(what=one.what) for one in evidence)
    if compared and candidate.settings.require_proof and not any(one.is_proof for one in evidence):
        yield Finding(
            rule="no-proof",
            status="red",
            what="No test fails without this change to the source.",
            why="`require-proof` asks for a test that goes from failing to passing.",
            fix="Add a test that shows what the change fixes or adds.",
        )


class Evidence(NamedTuple):
    what: str
    is_proof: bool


def _evidence(suite: Suite) -> Iterator[Evidence]:
    before = suite.before
    after = suite.after
    passing = [name for name, test in after.tests.items() if test.status == "passed" and name not in suite.flaky]
    if fixed := [name for name in passing if name in before.failures]:
        yield Evidence(f"This failed before the change, and passes now: {text.some(fixed, 3)}.", True)
    if not before.clean and not before.failures and after.clean:
        yield Evidence(f"`{after.command}` failed before the change, and passes now.", True)
    if suite.new_tests and not after.runners:
        passes = suite.new_tests.on_old_source.clean
        yield Evidence(f"On the old source, the new tests {'pass too' if passes else 'fail'}.", not passes)
    elif suite.new_tests:
        groups: dict[OnOldSource, list[str]] = defaultdict(list)
        for test in suite.new_tests.tests:
            outcome = _outcome(test.id, suite.new_tests.on_old_source)
            if outcome.is_failure or test.id not in before.tests:
                groups[outcome].append(test.id)
        for outcome, names in groups.items():
            yield Evidence(f"On the old source, this {outcome.value}: {text.some(names, 3)}.", outcome.is_failure)


def fails_on_old_source(name: str, result: Result) -> bool:
    return _outcome(name, result).is_failure


def _outcome(name: str, result: Result) -> OnOldSource:
    if not (test := result.tests.get(name)):
        return OnOldSource.NOT_RUN if result.clean else OnOldSource.NOT_LOADED
    if test.status == "failed":
        return OnOldSource.ASSERTION if test.assertion else OnOldSource.ERROR
    return OnOldSource.PASSES if test.ran else OnOldSource.NOT_RUN
