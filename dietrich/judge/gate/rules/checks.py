"""The named checks of the settings and the commands of the contract must pass too."""

from collections.abc import Iterator

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.judge.gate.candidate import Candidate
from dietrich.judge.gate.rules.suite import Tolerance, failed_command
from dietrich.judge.gate.runs import TestRuns
from dietrich.model.verdict import Finding, Observation


def check(candidate: Candidate, runs: TestRuns) -> Iterator[Observation]:
    for after, before in runs.checks:
        yield after.summary()
        if after.program_missing and before and before.program_missing:
            cause = f"`{after.command}` cannot start, even before the change."
            remedy = "Install it, or correct the command."
            yield Finding.of(Inconclusive(cause, remedy, "check-cannot-start", text.clip(after.output, 1000)))
        elif not after.clean:
            # What the contract names must be fixed, however old its failure is.
            is_required = after.command in candidate.contract.commands
            yield failed_command(
                "check-fails", after, None if is_required else before, Tolerance.of_settings(candidate)
            )
