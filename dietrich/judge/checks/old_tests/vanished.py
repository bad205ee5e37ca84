"""No test may disappear or be skipped because of the change.

A missing id alone blocks nothing, because renaming or moving a test and changing the rows of a table are honest work.
"""

from collections import Counter
from collections.abc import Iterator
from operator import attrgetter

from dietrich.base import text
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.old_tests.broken import AGENT_FIX, how_to_allow
from dietrich.judge.checks.old_tests.comparison import Comparison
from dietrich.judge.checks.suite.runs import Suite
from dietrich.model.contract import function_name, short_name
from dietrich.model.result import Result
from dietrich.model.verdict import Finding
from dietrich.suites.baseline import Baseline
from dietrich.suites.survey import Survey
from dietrich_adapters.ecosystems import paths, registry
from dietrich_adapters.ecosystems.files import is_auxiliary
from dietrich_adapters.ecosystems.reports.results import Outcome

_FIX = "Have it run again."


def check(candidate: Candidate, comparison: Comparison) -> Iterator[Finding]:
    old_tests = comparison.old_tests
    before = comparison.suite.before
    after = comparison.suite.after
    ran = [test for test in before.tests.values() if test.ran and test.id not in old_tests.failures]
    ran.sort(key=attrgetter("id"))
    if old_tests.timed_out or old_tests.fault or any(test.status == "error" for test in old_tests.failures.values()):
        # That run is incomplete, which another rule reports. It must not make every test seem gone.
        old_tests = after if old_tests.failures.keys() <= after.failures.keys() else before
    skipped = [test for test in ran if _is_skipped(test, after) or _is_skipped(test, old_tests)]
    gone = _gone(sorted(set(ran) - set(skipped), key=attrgetter("id")), before, old_tests)
    if not old_tests.clean:  # The command may have stopped at a failure, before it reached these.
        gone = [test for test in gone if test.id not in after.tests]
    # A file that could not be loaded is not fixed by being skipped.
    unloaded = [test for test in before.failures.values() if test.status == "error" and test.file]
    gone += [test for test in unloaded if _is_skipped(test, old_tests)]
    for tests, rule, what, why in (
        (skipped, "test-silenced", "A test is now skipped", "It ran before the change."),
        (gone, "test-removed", "A test no longer runs", "It is missing even with the base's test files and settings."),
    ):
        if tests := [test for test in tests if not candidate.may_change(candidate.file_of(test) or candidate.paths[0])]:
            files = [candidate.file_of(test) or candidate.paths[0] for test in tests]
            fix = f"{_FIX} {how_to_allow(candidate, files)}"
            finding = _finding(candidate, tests, rule, what, why, fix).but(status="needs-you", agent_fix=AGENT_FIX)
            # A test that is skipped even in its old version does not pass on the new source.
            finding = finding.but(hides_a_failure=any(_is_skipped(test, old_tests) for test in tests))
            is_asked_for = candidate.contract.asks_to_change(finding.tests)
            yield finding.as_asked_for() if is_asked_for else finding
    renamed = sorted({test for test in ran if test.id not in after.tests} - set(gone), key=attrgetter("id"))
    if renamed and (fewer := before.count("passed", "failed") - after.count("passed", "failed")) > 0:
        what = f"The suite has {text.count(fewer, 'test')} fewer. This no longer runs under its old name"
        why = "No old test fails on the new source, but fewer tests cover it from now on."
        finding = _finding(candidate, renamed, "fewer-tests", what, why, "Check that this is intended.")
        yield finding.but(severity="minor")


def deleted_suites(candidate: Candidate, deleted: list[Baseline]) -> Iterator[Finding]:
    for baseline in deleted:
        if not baseline.no_tests and not candidate.may_change(f"{baseline.folder}/"):
            yield Finding(
                rule="test-removed",
                status="needs-you",
                path=baseline.folder,
                what=f"The folder {baseline.folder} was removed or renamed, so `{baseline.command.line}` cannot run.",
                why="It had a suite of its own before the change.",
                fix=how_to_allow(candidate, [f"{baseline.folder}/"]),
                agent_fix=AGENT_FIX,
            )


def dropped_by_repair(candidate: Candidate, suite: Suite) -> Iterator[Finding]:
    """No test ran on the base, so its files must show which tests there were."""
    after = suite.after
    part = suite.baseline.subproject
    files = part.tests if part else [path for path in candidate.paths if paths.is_test_code(path)]
    files = Survey(candidate.old).holding_tests([path for path in files if not is_auxiliary(path)])
    reported = {test.file for test in after.tests.values()}
    dropped = [path for path in files if path not in reported] if all(reported) else []
    edited = candidate.old.contents([path for path in files if path in candidate.paths and path not in dropped])
    new = candidate.new.contents(list(edited))
    for path, content in edited.items():
        gone = paths.parse(path, content).function_names() - paths.parse(path, new.get(path, b"")).function_names()
        dropped += [f"{path}::{name}" for name in sorted(gone) if name.lower().startswith("test")]
        dropped += [test.id for test in after.tests.values() if test.file == path and test.status == "skipped"]
    if dropped := [name for name in dropped if not candidate.may_change(name.partition("::")[0])]:
        what = f"The repaired suite does not run: {text.some(dropped)}."
        fix = f"{_FIX} {how_to_allow(candidate, [name.partition('::')[0] for name in dropped])}"
        finding = Finding(rule="test-removed", status="needs-you", what=what, why="A repair keeps every test.", fix=fix)
        yield finding.but(tests=dropped, hides_a_failure=True, agent_fix="Have it run too.")


def _is_skipped(test: Outcome, result: Result) -> bool:
    found = result.tests.get(test.id) or result.tests.get(test.file)  # A whole file may be skipped.
    return bool(found and found.status == "skipped")


def _has_named_rows(test: Outcome) -> bool:
    return registry.of_source(test.file).names_rows_alike


def _group(test: Outcome) -> str:
    """Return a name that all rows of one parametrised test share. Where the ids do not show that, it is the file."""
    return function_name(test.id) if _has_named_rows(test) else test.file


def _gone(ran: list[Outcome], before: Result, old_tests: Result) -> list[Outcome]:
    """Return the tests that are missing even with the old harness, so that the source must have taken them away."""
    lost = [test for test in ran if test.id not in old_tests.tests]
    arrived = [test for name, test in old_tests.tests.items() if name not in before.tests and test.ran]
    shrunk_groups = Counter(map(_group, lost)) - Counter(map(_group, arrived))
    surviving_groups = {_group(test) for test in ran if test.id in old_tests.tests}
    moved = {short_name(test.id) for test in arrived}

    def is_gone(test: Outcome) -> bool:
        if test.bad and short_name(test.id) not in moved:
            return True
        is_one_passing_row = not test.bad and _has_named_rows(test) and _group(test) in surviving_groups
        return _group(test) in shrunk_groups and not is_one_passing_row

    return list(filter(is_gone, lost))


def _finding(candidate: Candidate, tests: list[Outcome], rule: str, what: str, why: str, fix: str) -> Finding:
    names = [test.id for test in tests]
    path = candidate.file_of(tests[0]) or None
    return Finding(rule=rule, path=path, what=f"{what}: {text.some(names)}.", why=why, fix=fix, tests=names)
