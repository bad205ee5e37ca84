"""The old tests must still pass on the new source. If one does not, that may be intended, so a person decides."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from dietrich.base import globs, text
from dietrich.git import Change
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.old_tests.comparison import Comparison
from dietrich.judge.checks.suite.runs import Suite
from dietrich.model import failures
from dietrich.model.contract import short_name
from dietrich.model.result import Result, is_same_failure
from dietrich.model.verdict import Finding
from dietrich_adapters.ecosystems.reports.results import Outcome

_FIX = "Restore the old version and fix the source."
AGENT_FIX = "Unless the task itself asks for this change, restore the old version and fix the source."
_WHAT = {
    "test-removed": "A test that would fail was removed or renamed",
    "test-silenced": "A test that would fail is now skipped",
    "test-changed": "A test passes only because tests or their settings changed",
}


def check(candidate: Candidate, comparison: Comparison) -> Iterator[Finding]:
    suite = comparison.suite
    old_tests = comparison.old_tests
    harness = comparison.harness.paths
    in_harness = set(harness)
    to_harness = [change for change in candidate.changes if change.path in in_harness]
    all_may_change = all(map(candidate.may_change, harness))
    is_repair = candidate.contract.repairs_tests and not suite.before.ran_tests
    broken: dict[tuple[str, str], list[Outcome]] = defaultdict(list)
    for test in _failures(comparison):
        if rule := _rule_for(test, suite):
            broken[rule, candidate.file_of(test)].append(test)
    for (rule, file), tests in broken.items():
        names = [test.id for test in tests]
        failed_before = any(name in suite.before.failures for name in names)
        messages = failures.of_tests(tests[:3])
        change = candidate.change_of.get(file)
        shown = [change] if change and change.path in in_harness else to_harness
        finding = Finding(
            rule=rule,
            status="needs-you",
            path=file or harness[0],
            line=_line_of_edit(change, tests[0]) if change and change.path == file else None,
            what=f"{_WHAT[rule]}: {text.some(names)}.",
            why=f"Its old version {'still fails' if failed_before else 'fails'} on the new source.",
            fix=f"{_FIX} {how_to_allow(candidate, [file] if file in in_harness else harness)}",
            agent_fix=AGENT_FIX,
            tests=names,
            is_repair=is_repair and rule == "test-changed",
            hides_a_failure=rule != "test-changed",
            detail=f"{_edits(shown, tests[0])}\n{messages}",
        )
        # A task that names the file of a failing test more likely wants that test fixed.
        if candidate.contract.asks_to_change(names, "" if failed_before else file) or finding.is_repair:
            finding = finding.as_asked_for()
        yield _allowed(finding) if all_may_change or (file and candidate.may_change(file)) else finding
    if _fails_with_no_test_to_blame(old_tests, suite.after):
        finding = Finding(
            rule="harness-changed",
            status="needs-you",
            path=harness[0],
            what=f"`{old_tests.command}` passes only with the changes to {text.some(harness)}.",
            why="With the base's tests and test settings, it fails on the new source.",
            fix=f"{_FIX} {how_to_allow(candidate, harness)}",
            agent_fix=AGENT_FIX,
            detail=f"{_edits(to_harness, None)}\n{failures.of_output(old_tests.output)}",
        )
        finding = finding.as_asked_for().but(is_repair=True) if is_repair else finding
        yield _allowed(finding) if all_may_change else finding


def how_to_allow(candidate: Candidate, paths: Iterable[str]) -> str:
    flags = globs.as_flags("--allow-test-changes", paths, candidate.settings.allow_test_changes)
    return f"If the change is intended, `{flags}` allows it."


def _failures(comparison: Comparison) -> Iterator[Outcome]:
    """Where old tests no longer load or compile, each of them counts as failed."""
    old_tests = comparison.old_tests
    suite = comparison.suite
    unrun = [test for test in suite.before.tests.values() if test.ran and test.id not in old_tests.tests]
    for failure in old_tests.failures.values():
        inside = [test for test in unrun if failure.status == "error" and failure.file in ("", test.file)]
        if not inside:
            yield failure
        for test in inside:
            unrun.remove(test)
            if not suite.after.fails_alike(test):
                yield replace(test, status="failed", message=failure.message)


def _rule_for(failure: Outcome, suite: Suite) -> str | None:
    """Tell how the change hides this failure of an old test, if it does."""
    if suite.after.fails_alike(failure) or failure.id in suite.varying:
        return None  # The suite shows it too, and has its own finding.
    now = suite.after.tests.get(failure.id)
    if not now:
        return "test-changed" if failure.status == "error" else "test-removed"
    before = suite.before.tests.get(failure.id)
    if now.status == "passed" and before and before.status == "skipped":
        return None  # It was marked as expected to fail, and the mark was removed with the bug.
    return "test-silenced" if now.status == "skipped" else "test-changed"


def _fails_with_no_test_to_blame(old_tests: Result, after: Result) -> bool:
    is_known = not after.clean and is_same_failure(old_tests.output, after.output)
    return not old_tests.clean and not old_tests.failures and not is_known


def _allowed(finding: Finding) -> Finding:
    return finding.as_waived("--allow-test-changes allows it")


def _edits(changes: list[Change], test: Outcome | None) -> str:
    """Show the old and the new expectation: the edits near the test, or else all edits to these files."""
    shown = []
    for change in changes[:3]:
        near = [hunk for hunk in change.hunks if test and any(short_name(test.id) in line.text for line in hunk)]
        edited = [line for hunk in near or change.hunks for line in hunk if line.text.strip()]
        for mark, label in (("-", "was"), ("+", "now")):
            shown += [f"{label}: {text.one_line(line.text, 160)}" for line in edited if line.mark == mark][:6]
    return "\n".join(shown)


def _line_of_edit(change: Change, test: Outcome) -> int | None:
    """Return the new line number of the first edit at or after the test's name, or else of the file's first edit."""
    lines = change.lines("+- ")
    start = next((index for index, line in enumerate(lines) if short_name(test.id) in line.text), 0)
    edit = next((index for index in range(start, len(lines)) if lines[index].mark != " "), start)
    return next((line.new for line in [*lines[edit:], *reversed(lines[:edit])] if line.new), None)
