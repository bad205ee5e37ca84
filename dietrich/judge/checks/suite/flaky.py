"""The one rule for a test that fails now and then: it is excused only if it both passes and fails on the base."""

from dataclasses import replace

from dietrich.base import text
from dietrich.model.result import Result
from dietrich.model.verdict import Finding
from dietrich.runner.job import Job
from dietrich.runner.runner import Runner
from dietrich.suites.baseline import Baseline
from dietrich_adapters.ecosystems.reports.results import Outcome

RERUNS = 2
BASE_RERUNS = 4
MOST_TESTS = 25
"""If more tests than this change their outcome at once, that is no accident."""


def with_failures_of(runner: Runner, job: Job, seen: Result, whole: Result) -> Result:
    """Add to a whole suite's result what went wrong in another run of the same tree.

    That `job` ran only some tests, or recorded lines. What goes wrong each time it is repeated, and not in the whole
    suite, comes from those conditions. All else is a failure like any other.
    """
    is_news = seen.failures.keys() - whole.failures.keys() or (seen.is_cut_short and not whole.is_cut_short)
    if seen.is_unconfirmed and is_news:
        seen = runner.run(job, fresh=True)
    if seen.is_cut_short and not whole.is_cut_short and not runner.run(job, fresh=True).is_cut_short:
        return seen
    missing = {name: test for name, test in seen.failures.items() if name not in whole.failures}
    steady = set(missing)
    for _ in range(RERUNS):
        if steady:
            steady &= runner.run(job, fresh=True).failures.keys()
    if not (unsteady := {name: test for name, test in missing.items() if name not in steady}):
        return whole
    output = seen.output if whole.clean else whole.output
    return replace(whole, tests=whole.tests | unsteady, code=whole.code or seen.code, output=output)


def excuse(runner: Runner, baseline: Baseline, job: Job, after: Result) -> tuple[Result, frozenset[str]]:
    """Return the job's result with its flaky tests counted as passed, and those tests."""
    passed_before = {test.id for test in baseline.result.passed}
    broken = [test for name, test in after.failures.items() if name in passed_before]
    if len(broken) > MOST_TESTS:
        return after, frozenset()
    passed_again = _showing({"passed"}, broken, runner, job, RERUNS)
    # A test that always fails alone depends on other tests. It has to show both outcomes under the same conditions.
    unsteady = _showing({"passed", "failed"}, passed_again, runner, baseline.job, BASE_RERUNS)
    if not (excused := frozenset(test.id for test in unsteady)):
        return after, excused
    if excused == after.failures.keys():
        after = _to_the_end(runner, baseline.result, job, after)
    tests = {name: replace(test, status="passed") for name, test in after.tests.items() if name in excused}
    return replace(after, tests=after.tests | tests), excused


def finding(excused: frozenset[str]) -> Finding:
    return Finding(
        rule="flaky",
        severity="minor",
        what=f"A flaky test was excused: {text.some(sorted(excused))}.",
        why="It failed once here, but it sometimes passes and sometimes fails on the base too.",
        fix="Make it reliable, in a change of its own.",
        tests=sorted(excused),
    )


def _to_the_end(runner: Runner, before: Result, job: Job, after: Result) -> Result:
    """Return a result that covers the whole command. The flaky failures may have kept its later steps from running."""
    reached_all_tests = before.tests.keys() <= after.tests.keys()
    for _ in range(RERUNS):
        if reached_all_tests and runner.run(job.narrowed_to(after.failures.values()), fresh=True).clean:
            return replace(after, code=0)
        whole = runner.run(job, fresh=True)
        if not whole.failures or whole.failures.keys() - after.failures.keys():
            return whole
    return after


def _showing(outcomes: set[str], tests: list[Outcome], runner: Runner, job: Job, reruns: int) -> list[Outcome]:
    """Return the tests that show all these outcomes within so many reruns."""
    unseen = {test.id: set(outcomes) for test in tests}
    for _ in range(reruns):
        if undecided := [test for test in tests if unseen[test.id]]:
            for name, test in runner.run(job.narrowed_to(undecided), fresh=True).tests.items():
                unseen.get(name, set()).discard(test.status)
    return [test for test in tests if not unseen[test.id]]
