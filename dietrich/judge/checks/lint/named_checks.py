"""The named checks of the settings and the commands of the contract must pass too."""

from collections.abc import Iterator
from typing import NamedTuple

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.lint import new_complaints
from dietrich.judge.checks.lint.linting import Lint
from dietrich.judge.checks.suite import old_failures
from dietrich.judge.checks.suite.failing import failed_command
from dietrich.judge.checks.suite.runs import Suites
from dietrich.model.result import Result
from dietrich.model.verdict import Finding, NotChecked, Observation
from dietrich.runner.job import Job, carried_by
from dietrich.runner.runner import Runner
from dietrich_adapters.ecosystems.reports import complaints

_NOT_THE_TASK = old_failures.Tolerance(True, "The base fails in the same way, and only the planner named this check.")


class NamedCheck(NamedTuple):
    after: Result
    before: Result | None = None
    """The run on the base, which is made only if the check fails on the candidate."""
    folder: str = ""


def jobs_beside(suites: list[Job], candidate: Candidate, runner: Runner) -> list[Job]:
    """Leave out the commands that run as a suite."""
    done = {job.command for job in suites}
    commands = dict.fromkeys([*candidate.settings.checks.values(), *candidate.contract.commands])
    return [runner.job(candidate.new.tree, command, carried_by(suites)) for command in commands if command not in done]


def run(candidate: Candidate, runner: Runner, suites: Suites) -> list[NamedCheck]:
    jobs = jobs_beside([suite.job for suite in suites.ran], candidate, runner)
    checks = []
    for job, after in zip(jobs, runner.run_all(jobs), strict=True):
        before = None
        if not after.clean:
            on_base = job.on(candidate.old.tree)
            before = runner.run(on_base, fresh=True)
            after = runner.run(job)  # It runs again if the base has shown that the check needs more in the sandbox.
            before, _ = old_failures.with_varying_messages(runner, on_base, before, after)
        checks.append(NamedCheck(after, None if after.clean else before, job.folder))
    return checks


def check(candidate: Candidate, checks: list[NamedCheck]) -> Iterator[Observation]:
    contract = candidate.contract
    for after, before, folder in checks:
        yield after.summary()
        if not before:
            continue
        is_planners = (
            after.command in contract.planners_commands and after.command not in candidate.settings.checks.values()
        )
        if is_planners and after.program_missing and before.program_missing:
            yield NotChecked(f"The planner's check `{after.command}` was left out: it cannot start here.")
        elif after.program_missing and before.program_missing:
            cause = f"`{after.command}` cannot start, even before the change."
            remedy = "Install it, or correct the command."
            yield Finding.of(Inconclusive(cause, remedy, "check-cannot-start", text.clip(after.output, 1000)))
        elif is_planners:
            yield from _only_what_is_new(candidate, after, before, folder)
        else:
            # What the user's verification names must be fixed, however old its failure is.
            is_required = after.command in contract.commands and after.command not in contract.planners_commands
            tolerance = old_failures.tolerance(candidate, after.failure_names)
            yield failed_command("check-fails", after, None if is_required else before, tolerance)


def _only_what_is_new(candidate: Candidate, after: Result, before: Result, folder: str) -> Iterator[Observation]:
    """A planner names a check without knowing whether it passes."""
    finding = failed_command("check-fails", after, before, _NOT_THE_TASK)
    old = complaints.read(before.output, candidate.old.paths, folder)
    new = complaints.read(after.output, candidate.new.paths, folder)
    if finding.status and not (before.clean or after.failures or after.timed_out) and old and new:
        yield from new_complaints.check(candidate, [Lint(after.command, "", after, before, new, old)])
    else:
        yield finding
