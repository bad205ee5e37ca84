"""The suite ran elsewhere, and left JUnit XML."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.judge.gate.rules.suite import MEND, about
from dietrich.judge.gate.trial import Trial
from dietrich.model.verdict import Finding
from dietrich.workspace import Result


def check(trial: Trial, files: Sequence[Path]) -> Iterator[Finding]:
    from dietrich_adapters.runners import junit

    report = junit.read(files, trial.repo.root)
    result = Result(text.some([file.name for file in files]), runners=report.runners, tests=report.tests)
    trial.evidence.append(f"`{result.command}`: {result.tally} (run by CI)")
    trial.not_checked.append("How the base fares: the results were taken from a report.")
    if result.failures:
        yield about(list(result.failures.values()), "tests-fail", "Failing", "The report says so.", MEND, "")
    elif report.fault or not result.ran_tests:
        cause = f"The report shows no green: {report.fault or 'no test ran'}."
        yield Finding.of(Inconclusive(cause, "Check the step that writes it, and the path.", "report-broken"))
