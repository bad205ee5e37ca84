"""Runs one whole suite on the candidate, and makes sure that its result can be compared with the base's."""

from dataclasses import replace

from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.suite import flaky, old_failures
from dietrich.judge.checks.suite.fail_fast import FirstTests
from dietrich.judge.checks.suite.runs import Suite
from dietrich.model.result import Result
from dietrich.model.verdict import Checked
from dietrich.runner.job import Job
from dietrich.runner.runner import Runner
from dietrich.suites import causes
from dietrich.suites.base import Base
from dietrich.suites.baseline import Baseline
from dietrich_adapters.ecosystems.registry import diagnose
from dietrich_adapters.ecosystems.reports.results import Outcome


def run(
    candidate: Candidate, base: Base, baseline: Baseline, first: FirstTests | None, started_at: float
) -> tuple[Suite, Checked]:
    """Return the suite, and its tally before any flaky test was excused."""
    runner = base.runner
    before = baseline.result
    job = baseline.job.on(candidate.new.tree)
    recorded = replace(job, record=candidate.lines_to_record)
    result = runner.run(recorded)
    if not baseline.no_tests:
        recorded, result = causes.with_generated_files(runner, recorded, result)
        job = replace(recorded, record={})
    result = _undisturbed(runner, recorded, before, result)
    result = _unless_passed_by_luck(runner, job, before, result)
    if first:
        result = flaky.with_failures_of(runner, first.job, first.result, result)
    tally = result.summary()
    result, excused = flaky.excuse(runner, baseline, job, result)
    if not baseline.no_tests and job != baseline.job and _is_out_of_date(runner, baseline, result, started_at):
        baseline = base.renewed(baseline)
    before, varying = old_failures.with_varying_messages(runner, baseline.job, baseline.result, result)
    return Suite(replace(baseline, result=before), job, result, excused, varying), tally


def _unless_passed_by_luck(runner: Runner, job: Job, before: Result, result: Result) -> Result:
    """Run the tests that the change seems to have fixed once more."""
    fixed = [test for test in result.passed if test.id in before.failures]
    if not fixed or len(fixed) > flaky.MOST_TESTS:
        return result
    narrowed = job.narrowed_to(fixed)
    again = runner.run(narrowed, fresh=True)
    if not any(test.id in again.failures for test in fixed):
        return result
    whole = runner.run(job, fresh=True)
    return flaky.with_failures_of(runner, narrowed, again, replace(whole, lines=result.lines))


def _is_out_of_date(runner: Runner, baseline: Baseline, after: Result, started_at: float) -> bool:
    """Tell whether the base would fare otherwise now, for instance because a service has stopped or come back.

    Then its result could blame the change for a failure, or excuse one.
    """
    before = baseline.result
    is_old = before.ended_at < started_at
    if after.timed_out or (after.clean and not before.cached):
        return False
    has_failed_before = any(name in before.failures for name in after.failures)
    if not after.clean and not has_failed_before and (not is_old or diagnose(after.all_output, "broken-code")):
        return False
    if not after.clean and not after.failures:
        return is_old
    # What a stored result says of the tests that now seem fixed is confirmed too.
    names = {*after.failures, *(before.failures if before.cached else ())}
    if not (tests := [test for name, test in before.tests.items() if name in names]):
        return is_old and bool(after.unreachable_service)
    again = runner.run(baseline.job.narrowed_to(tests), fresh=True)
    return any(test.bad != (test.id in again.failures) for test in tests)


def _undisturbed(runner: Runner, job: Job, before: Result, result: Result) -> Result:
    """Return the job's result, or that of a run without recording if the recording is why a test did not pass."""
    if not result.has_recorder or result.cached:
        return result
    unrecorded = replace(job, record={})
    if result.is_cut_short:
        if not before.clean and before.code == result.code:
            return result
        return flaky.with_failures_of(runner, job, result, runner.run(unrecorded, fresh=True))
    suspects = [test for test in result.tests.values() if _is_suspect(test, before)]
    if not suspects or _repeats(suspects, runner.run(unrecorded.narrowed_to(suspects), fresh=True)):
        return result
    plain = runner.run(unrecorded, fresh=True)
    return result if _repeats(suspects, plain) else flaky.with_failures_of(runner, job, result, plain)


def _is_suspect(test: Outcome, before: Result) -> bool:
    if test.status == "skipped":  # A test may skip itself when it is traced.
        return test.id in before.tests and before.tests[test.id].status != "skipped"
    return test.bad


def _repeats(tests: list[Outcome], result: Result) -> bool:
    return all(test.id in result.tests and result.tests[test.id].status == test.status for test in tests)
