"""Lists the jobs that the checks will ask for if the change is green, so that they can run beside the suite.

A wrong guess costs only time: a check gets a result only for the very job that it asks for.
"""

from collections.abc import Iterator
from dataclasses import replace

from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.lint import linting, named_checks
from dietrich.judge.checks.old_tests import comparison
from dietrich.judge.checks.suite import fail_fast, selection
from dietrich.judge.checks.suite.on_base import OnBase
from dietrich.runner.job import Job, carried_by
from dietrich.suites.base import Base


def in_order(candidate: Candidate, base: Base, on_base: OnBase) -> Iterator[Job]:
    """The likeliest tests come first, because the review and a red verdict wait for them. The longest jobs follow."""
    touched = [baseline for baseline in on_base.touched if not selection.is_deleted(candidate, baseline)]
    yield from filter(None, (fail_fast.job_for(candidate, base.runner, baseline) for baseline in touched))
    for baseline in touched:
        yield replace(baseline.job.on(candidate.new.tree), record=candidate.lines_to_record)
    yield from filter(None, (comparison.expected_job(candidate, baseline) for baseline in touched))
    suites = [baseline.job for baseline in on_base.baselines or []]
    yield from named_checks.jobs_beside(suites, candidate, base.runner)
    yield from linting.expected_jobs(candidate, base, carried_by(suites))
