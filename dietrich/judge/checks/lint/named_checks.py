"""The named checks of the settings and the commands of the contract must pass too."""

from collections.abc import Iterator
from typing import NamedTuple

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.suite.failing import Tolerance, failed_command
from dietrich.judge.checks.suite.runs import Suites
from dietrich.model.result import Result
from dietrich.model.verdict import Finding, Observation
from dietrich.runner.runner import Runner


class NamedCheck(NamedTuple):
    after: Result
    before: Result | None = None
    """The run on the base, which is made only if the check fails on the candidate."""


def run(candidate: Candidate, runner: Runner, suites: Suites) -> list[NamedCheck]:
    """Leave out the commands that have run as a suite."""
    done = {suite.job.command for suite in suites.ran}
    commands = dict.fromkeys([*candidate.settings.checks.values(), *candidate.contract.commands])
    jobs = [runner.job(candidate.new.tree, command, suites.carried) for command in commands if command not in done]
    checks = []
    for job, after in zip(jobs, runner.run_all(jobs), strict=True):
        checks.append(NamedCheck(after, None if after.clean else runner.run(job.on(candidate.old.tree))))
    return checks


def check(candidate: Candidate, checks: list[NamedCheck]) -> Iterator[Observation]:
    for after, before in checks:
        yield after.summary()
        if after.program_missing and before and before.program_missing:
            cause = f"`{after.command}` cannot start, even before the change."
            remedy = "Install it, or correct the command."
            yield Finding.of(Inconclusive(cause, remedy, "check-cannot-start", text.clip(after.output, 1000)))
        elif not after.clean:
            # What the contract names must be fixed, however old its failure is.
            is_required = after.command in candidate.contract.commands
            tolerance = Tolerance.of_settings(candidate)
            yield failed_command("check-fails", after, None if is_required else before, tolerance)
