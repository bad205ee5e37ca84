"""Runs the steps of a test command that an old failure keeps from running, as `b` in `a && b`."""

import re
from collections.abc import Iterator

from dietrich.base import text
from dietrich.git import Files
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.suite import failing
from dietrich.judge.checks.suite.runs import Suite
from dietrich.model import failures
from dietrich.model.result import Result
from dietrich.model.verdict import Checked, Finding, NotChecked, Observation, fingerprint
from dietrich.runner.job import Job
from dietrich.runner.runner import Runner
from dietrich.suites import steps
from dietrich.suites.steps import Step


def check(candidate: Candidate, runner: Runner, suite: Suite) -> Iterator[Observation]:
    """The suite fails, and only as it did on the base."""
    found = steps.of(candidate.new, suite.job.folder, suite.job.command)
    if _fails_at_the_end(found, suite.after):
        return
    after, failed = _run(runner, candidate.new, suite.job, found)
    new_tests = [test for test in after.failures.values() if test.id not in suite.after.failures]
    old_steps = failed[:1]
    if failed[1:] or new_tests or after.code:
        on_base = steps.of(candidate.old, suite.job.folder, suite.job.command)
        before, old_steps = _run(runner, candidate.old, suite.baseline.job, on_base)
        if before.code or not old_steps:
            yield _cannot_be_run(suite)
            return
        new_tests = [test for test in new_tests if test.id not in before.failures]
    why = "It did not fail before this change. An old failure usually keeps it from running."
    if new_tests:
        yield failing.failing_tests(new_tests, "A test of a later step fails", why, after.output)
    elif (new_steps := [step for step in failed if step not in old_steps]) or after.code:
        what = f"A later step of `{suite.job.command}` fails" + (f": {text.some(new_steps)}." if new_steps else ".")
        finding = Finding(rule="tests-fail", status="red", what=what, why=why, fix="Fix what its output names.")
        yield finding.but(detail=text.clip(after.output, 4000), messages=failures.of_output(after.output))
    elif not failed:
        yield _cannot_be_run(suite)
    else:
        yield Checked(what=f"`{suite.job.command}` was also run past its old failure", seconds=after.seconds)
        if failed[1:]:
            yield NotChecked(f"These steps fail on the base too, so they may hide more: {text.some(failed)}.")


def _fails_at_the_end(found: list[Step], result: Result) -> bool:
    """Tell whether the command has one step, or only its last one starts the runner whose tests fail."""
    if any(step.has_inner_steps for step in found):
        return False
    if len(found) < 2:
        return True
    if len(result.runners) != 1 or not result.failures:
        return False
    starting = [step for step in found if re.search(rf"(?i)\b{result.runners[0]}\b", step.text)]
    return starting == found[-1:] and found[-1].is_in_order


def _run(runner: Runner, files: Files, job: Job, found: list[Step]) -> tuple[Result, list[str]]:
    result = runner.run(steps.going_on(files, job, found), fresh=True)
    return result, steps.failed(found, result)


def _cannot_be_run(suite: Suite) -> Finding:
    return Finding(
        rule="hidden-step",
        status="needs-you",
        what=f"An old failure may keep later steps of `{suite.job.command}` from running.",
        why="They could not be run apart from it, so nothing shows that they still pass.",
        fix="Fix the old failure, or run those steps yourself and accept the change.",
        fingerprint=fingerprint("hidden-step", suite.job.tree),  # A waiver holds for this tree alone.
    )
