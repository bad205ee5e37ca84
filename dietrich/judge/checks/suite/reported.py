"""If CI ran the suite itself, its JUnit XML must show at least one pass and no failure."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.judge.checks.suite.failing import failing_tests
from dietrich.model.result import Result
from dietrich.model.verdict import Checked, Finding, NotChecked, Observation


def read(files: Sequence[Path], root: Path) -> Result:
    from dietrich_adapters.ecosystems.reports import junit  # Its library is slow to import.

    report = junit.read(files, root)
    names = text.some([file.name for file in files])
    return Result(names, runners=report.runners, tests=report.tests, fault=report.fault)


def check(result: Result) -> Iterator[Observation]:
    yield Checked(what=f"`{result.command}`: {result.tally} (run by CI)")
    yield NotChecked("The tests were not run on the base, because the results came from a report.")
    if result.failures:
        yield failing_tests(list(result.failures.values()), "A test fails", "The report says so.")
    elif result.fault or not result.ran_tests:
        cause = f"The report does not show that the tests passed: {result.fault or 'no test ran'}."
        yield Finding.of(Inconclusive(cause, "Check the step that writes it, and the path.", "report-broken"))
