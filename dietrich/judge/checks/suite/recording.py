"""Has the suite's run on the candidate record lines, and makes sure that this does not change its result."""

from dataclasses import replace

from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.suite import flaky
from dietrich.model.result import Result
from dietrich.runner.job import Job
from dietrich.runner.runner import Runner
from dietrich_adapters.ecosystems.reports.results import Outcome


def with_lines(candidate: Candidate, job: Job) -> Job:
    return job if candidate.settings.proof == "off" else replace(job, record=candidate.added_source_lines)


def undisturbed(runner: Runner, job: Job, before: Result, result: Result) -> Result:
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
