"""Runs the tests that are likeliest to fail first, so that red comes quickly. Green still takes the whole suite."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import NamedTuple

from dietrich.judge.change.candidate import Candidate
from dietrich.judge.change.evidence import Evidence
from dietrich.judge.checks.suite import failing, likeliest, selection
from dietrich.judge.checks.suite.on_base import QUICK_SUITE_SECONDS, OnBase
from dietrich.model.result import Result
from dietrich.model.verdict import Observation
from dietrich.runner.job import Job
from dietrich.runner.runner import Runner
from dietrich.suites.base import Base
from dietrich.suites.baseline import Baseline
from dietrich_adapters.ecosystems.reports.results import Outcome


class FirstTests(NamedTuple):
    job: Job
    result: Result
    confirmed: str = ""
    """A test whose failure makes the change red by itself."""


@dataclass(frozen=True)
class FirstRuns:
    by_command: dict[str, FirstTests] = field(default_factory=dict)
    have_passed: bool = False
    """Every suite in the change's part of the repository is slow, and its first tests speak for the change."""


def measure(candidate: Candidate, base: Base, earlier: Evidence) -> FirstRuns:
    by_command = {}
    passes = []
    for baseline in earlier.of(OnBase).touched:
        job = job_for(candidate, base.runner, baseline)
        first = _run(base.runner, baseline, job) if job else None
        if first:
            by_command[baseline.command.line] = first
        passes.append(bool(first and _speaks_for_the_change(candidate, baseline.result, first.result)))
    return FirstRuns(by_command, have_passed=bool(passes) and all(passes))


def findings(candidate: Candidate, first: FirstRuns) -> Iterator[Observation]:
    """The check of the whole suites reports these runs too."""
    return iter(())


def job_for(candidate: Candidate, runner: Runner, baseline: Baseline) -> Job | None:
    """Return None where the whole suite is to be run at once."""
    before = baseline.result
    whole = baseline.job.on(candidate.new.tree)
    if before.seconds < QUICK_SUITE_SECONDS or not before.ran_tests or not before.can_select:
        return None
    if selection.is_deleted(candidate, baseline) or runner.known(replace(whole, record=candidate.lines_to_record)):
        return None
    if not (only := likeliest.selection(runner.cache, candidate, baseline)):
        return None
    return _without_later_steps(runner, replace(whole, only=only, may_fail=True, purpose="the likeliest tests"))


def _without_later_steps(runner: Runner, job: Job) -> Job:
    """A later step may tidy up, such as by dropping a database. So it is skipped only where nothing outlives a job."""
    confinement = runner.origin.confinement
    if not (job.only and confinement and confinement.keeps_jobs_apart):
        return job
    return replace(job, only=replace(job.only, skips_later_steps=True))


def _run(runner: Runner, baseline: Baseline, job: Job) -> FirstTests:
    before = baseline.result
    result = runner.run(job)
    job = replace(job, may_fail=False)
    # A new test may need the tests before it, and only for an old one can the base show that it does not.
    broken = [test for test in result.failures.values() if test.id in before.tests and not before.fails_alike(test)]
    if broken and not result.is_cut_short and _is_confirmed(runner, baseline, baseline.job.on(job.tree), broken[0]):
        return FirstTests(job, result, confirmed=broken[0].id)
    return FirstTests(job, result)


def _is_confirmed(runner: Runner, baseline: Baseline, whole: Job, failure: Outcome) -> bool:
    """Tell whether the test is neither flaky, nor in need of the tests that the whole suite runs before it."""
    before = baseline.result
    test = before.tests[failure.id]

    def fails_again(job: Job) -> bool:
        again = runner.run(job, fresh=True).failures.get(test.id)
        return bool(again and not before.fails_alike(again))

    runner.stop_started_jobs()
    if not fails_again(whole.narrowed_to([*_quick_predecessors(before, test), test])):
        return False
    job_on_base = _without_later_steps(runner, baseline.job.narrowed_to([test]))
    runner.start(job_on_base)  # The failure has now been seen with no other job beside it.
    if not fails_again(replace(whole.narrowed_to([test]), may_fail=True)):
        return False
    on_base = runner.run(job_on_base, fresh=True)
    return on_base.fails_alike(test) if test.bad else test in on_base.passed


def _quick_predecessors(before: Result, test: Outcome) -> list[Outcome]:
    """Return the tests that run before this one, nearest first, as far as they fit into a share of the suite's time."""
    seconds_left = before.seconds * likeliest.SHARE_OF_SUITE
    has_times = any(other.seconds for other in before.tests.values())
    found = []
    for other in reversed(list(takewhile(lambda other: other is not test, before.tests.values()))):
        seconds = other.seconds if has_times else before.seconds / len(before.tests)
        if other.ran and seconds <= seconds_left:
            seconds_left -= seconds
            found.append(other)
    return found


def _speaks_for_the_change(candidate: Candidate, before: Result, result: Result) -> bool:
    failures = result.failures.values()
    are_known = all(before.fails_alike(test) and not failing.is_targeted(candidate, test) for test in failures)
    return bool(result.passed) and are_known and not (result.timed_out or result.fault)
