"""Reports which tests prove the change: they fail without it and pass with it. `require-proof` demands one."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from enum import Enum
from typing import NamedTuple

from dietrich.base import text
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.old_tests import harness
from dietrich.judge.checks.old_tests.comparison import Comparison
from dietrich.judge.checks.proof.runs import NewTests, ProofRuns
from dietrich.model.result import Result
from dietrich.model.verdict import Checked, Finding, Observation
from dietrich.runner.runner import Runner


class OnOldSource(Enum):
    ASSERTION = "fails on an assertion"
    ERROR = "fails with an error, not on an assertion"
    NOT_LOADED = "fails on an import or build error, not on an assertion"
    PASSES = "passes too"
    NOT_RUN = "does not run"

    @property
    def is_failure(self) -> bool:
        return self not in (OnOldSource.PASSES, OnOldSource.NOT_RUN)


def start(candidate: Candidate, runner: Runner, comparison: Comparison) -> NewTests:
    """Begin to run the new and edited tests on the old source, where they should fail."""
    suite = comparison.suite
    new = [test for test in suite.passed if test.id not in suite.before.tests]
    old = [test for test in suite.passed if test.id in suite.before.tests]
    if candidate.settings.require_proof:  # Then a new assertion in an old test counts too.
        edited = [test for test in old if candidate.file_of(test) in comparison.harness.paths]
    else:
        edited = [test for test in old if test.id in comparison.old_tests.failures]
    tests = new + edited
    if not tests and (suite.after.runners or not comparison.harness.paths):
        return NewTests(suite, [])
    tree = harness.new_tests_on_old_source(candidate, comparison.harness)
    job = suite.job.on(tree, "the new tests on the old source").narrowed_to(tests)
    job = replace(job, may_fail=not candidate.settings.require_proof)
    runner.start(job)
    return NewTests(suite, tests, job)


def finish(runner: Runner, new: NewTests) -> NewTests:
    return new._replace(on_old_source=runner.run(new.job)) if new.job else new


def check(candidate: Candidate, runs: ProofRuns) -> Iterator[Observation]:
    facts = [fact for new in runs.new_tests for fact in _facts(new)]
    yield from (Checked(what=fact.what) for fact in facts)
    if runs.new_tests and candidate.settings.require_proof and not any(fact.is_proof for fact in facts):
        yield Finding(
            rule="no-proof",
            status="red",
            what="No test fails without this change to the source.",
            why="`require-proof` asks for a test that goes from failing to passing.",
            fix="Add a test that shows what the change fixes or adds.",
        )


class Fact(NamedTuple):
    what: str
    is_proof: bool


def _facts(new: NewTests) -> Iterator[Fact]:
    suite = new.suite
    before = suite.before
    after = suite.after
    if fixed := [test.id for test in suite.passed if test.id in before.failures]:
        yield Fact(f"This failed before the change, and passes now: {text.some(fixed, 3)}.", True)
    if not before.clean and not before.failures and after.clean:
        yield Fact(f"`{after.command}` failed before the change, and passes now.", True)
    if new.on_old_source and not after.runners:
        passes = new.on_old_source.clean
        yield Fact(f"On the old source, the new tests {'pass too' if passes else 'fail'}.", not passes)
    elif new.on_old_source:
        groups: dict[OnOldSource, list[str]] = defaultdict(list)
        for test in new.tests:
            outcome = outcome_of(test.id, new.on_old_source)
            if outcome.is_failure or test.id not in before.tests:
                groups[outcome].append(test.id)
        for outcome, names in groups.items():
            yield Fact(f"On the old source, this {outcome.value}: {text.some(names, 3)}.", outcome.is_failure)


def outcome_of(name: str, result: Result) -> OnOldSource:
    if not (test := result.tests.get(name)):
        return OnOldSource.NOT_RUN if result.clean else OnOldSource.NOT_LOADED
    if test.status == "failed":
        return OnOldSource.ASSERTION if test.assertion else OnOldSource.ERROR
    return OnOldSource.PASSES if test.ran else OnOldSource.NOT_RUN
