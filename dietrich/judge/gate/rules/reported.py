"""If CI ran the suite itself, its JUnit XML must show at least one pass and no failure."""

from collections.abc import Iterator

from dietrich.base.errors import Inconclusive
from dietrich.judge.gate.candidate import Candidate
from dietrich.judge.gate.rules.suite import failing_tests
from dietrich.judge.gate.runs import TestRuns
from dietrich.model.verdict import Checked, Finding, NotChecked, Observation


def check(candidate: Candidate, runs: TestRuns) -> Iterator[Observation]:
    if not (result := runs.reported):
        return
    yield Checked(what=f"`{result.command}`: {result.tally} (run by CI)")
    yield NotChecked("The tests were not run on the base, because the results came from a report.")
    if result.failures:
        yield failing_tests(list(result.failures.values()), "A test fails", "The report says so.")
    elif result.fault or not result.ran_tests:
        cause = f"The report does not show that the tests passed: {result.fault or 'no test ran'}."
        yield Finding.of(Inconclusive(cause, "Check the step that writes it, and the path.", "report-broken"))
