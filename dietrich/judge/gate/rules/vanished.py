"""No test vanished or fell silent. A lost id alone blocks nothing: renames, moves and new table rows are honest."""

import re
from collections import Counter
from collections.abc import Iterator
from operator import attrgetter

from dietrich.base import text
from dietrich.judge.gate.trial import Trial
from dietrich.model.contract import own_name
from dietrich.model.verdict import Finding
from dietrich.workspace import Result
from dietrich_adapters.runners.report import Outcome

ACCEPT = "If that is meant, --allow-test-changes allows it."


def check(trial: Trial) -> Iterator[Finding]:
    before = trial.baseline.result
    result = trial.result
    reference = trial.reference
    if reference.timed_out or reference.fault or any(test.status == "error" for test in reference.failures.values()):
        reference = result if reference.failures.keys() <= result.failures.keys() else before  # reported already
    old = [test for test in before.tests.values() if test.ran and test.id not in trial.reference.failures]
    silent = [test for test in old if "skipped" in (_status(result, test), _status(reference, test))]
    gone = _gone(sorted(set(old) - set(silent), key=attrgetter("id")), before, reference) + _unloaded(before, reference)
    for tests, rule, what, why in (
        (silent, "test-silenced", "Skipped now", "It ran before the change."),
        (gone, "test-removed", "No longer run", "It is not there even with the base's test files and settings."),
    ):
        if tests := [test for test in tests if not trial.may_change(trial.file_of(test) or trial.paths[0])]:
            yield _finding(trial, tests, rule, what, why, f"Have it run again. {ACCEPT}").but(status="needs-you")
    lost = sorted({test for test in old if test.id not in result.tests} - set(gone), key=attrgetter("id"))
    if lost and (fewer := before.count("passed", "failed") - result.count("passed", "failed")) > 0:
        what = f"The suite has {text.count(fewer, 'test')} fewer. Not run under its old name"
        why = "No old test fails on the new source, but less guards it from now on."
        fix = "Check that this is meant."
        yield _finding(trial, lost, "fewer-tests", what, why, fix).but(severity="minor")


def _status(result: Result, test: Outcome) -> str | None:
    found = result.tests.get(test.id) or result.tests.get(test.file)  # a whole file may be skipped
    return found.status if found else None


def _family(test: Outcome) -> str:
    """A test with all its rows. JavaScript's names do not show which belong together."""
    if re.search(r"\.[cm]?[jt]sx?$", test.file):
        return test.file
    return own_name(test.id).partition("/")[0].rpartition(".")[2]


def _gone(old: list[Outcome], before: Result, reference: Result) -> list[Outcome]:
    """The reference ran the old tests. What it lacks, the source has taken away, unless it only moved."""
    lost = [test for test in old if test.id not in reference.tests]
    arrived = [test for name, test in reference.tests.items() if name not in before.tests and test.ran]
    successors = Counter(map(_family, arrived))
    moved = {own_name(test.id) for test in arrived}
    losses = Counter(map(_family, lost))
    left = {_family(test) for test in old if test.id in reference.tests}
    return [
        test
        for test in lost
        if (
            successors[_family(test)] < losses[_family(test)]
            and (test.bad or _family(test) not in left or "." in _family(test))
        )
        or (test.bad and own_name(test.id) not in moved)
    ]


def _unloaded(before: Result, reference: Result) -> list[Outcome]:
    """A file that could not be loaded is not mended by being skipped."""
    errors = [test for test in before.failures.values() if test.status == "error" and test.file]
    return [test for test in errors if _status(reference, test) == "skipped"]


def _finding(trial: Trial, tests: list[Outcome], rule: str, what: str, why: str, fix: str) -> Finding:
    names = [test.id for test in tests]
    path = trial.file_of(tests[0]) or None
    return Finding(rule=rule, path=path, what=f"{what}: {text.some(names)}.", why=why, fix=fix, tests=names)
