"""The named checks and the contract's commands pass too."""

from collections.abc import Iterator

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.judge.gate.rules.suite import failed_command
from dietrich.judge.gate.trial import Trial
from dietrich.model.verdict import Finding


def check(trial: Trial) -> Iterator[Finding]:
    commands = dict.fromkeys([*trial.settings.checks.values(), *trial.contract.commands])
    for command in (command for command in commands if trial.skips_tests or command != trial.baseline.command):
        result = trial.workspace.run(trial.tree, command)
        trial.evidence.append(result.summary())
        if result.clean:
            continue
        base = trial.workspace.run(trial.base, command)
        if result.program_missing and base.program_missing:
            cause = f"`{command}` cannot start, even before the change."
            detail = text.clip(result.output, 1000)
            yield Finding.of(Inconclusive(cause, "Install it, or correct the command.", "check-cannot-start", detail))
        else:  # what the contract names is to be mended, however old its failure is
            yield from failed_command(
                trial, "check-fails", result, None if command in trial.contract.commands else base
            )
    for found in trial.workspace.survey(trial.base).commands:
        if found.kind != "test" and not commands and not any(found.kind in line for line in trial.not_checked):
            trial.not_checked.append(f"`{found.command}` ({found.kind}) was not run; `dietrich init` makes it a check.")
