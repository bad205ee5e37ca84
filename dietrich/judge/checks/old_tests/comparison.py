"""Runs the base's tests, with the base's test settings, on the new source."""

import posixpath
from dataclasses import dataclass, field, replace

from dietrich.base import text
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.old_tests import harness
from dietrich.judge.checks.old_tests.harness import Harness
from dietrich.judge.checks.suite import flaky
from dietrich.judge.checks.suite.runs import Suite
from dietrich.model.result import Result
from dietrich.model.verdict import Checked, NotChecked
from dietrich.runner.job import Job
from dietrich.runner.runner import Runner
from dietrich.suites.baseline import Baseline
from dietrich_adapters.ecosystems import paths, registry
from dietrich_adapters.ecosystems.files import name_of
from dietrich_adapters.ecosystems.reports.results import Outcome


@dataclass(frozen=True)
class Comparison:
    suite: Suite
    harness: Harness
    old_tests: Result
    flaky: frozenset[str] = frozenset()
    notes: list[Checked | NotChecked] = field(default_factory=list)


def compare(candidate: Candidate, runner: Runner, suite: Suite) -> Comparison:
    found = harness.find(candidate, suite.baseline)
    notes: list[Checked | NotChecked] = []
    if allowed := _taken_as_they_are(candidate, found):
        notes.append(NotChecked(f"The changes to {text.some(allowed)} were allowed and taken as they are."))
    if unsearched := text.some(found.unsearched):
        notes.append(NotChecked(f"Too many files changed to see whether tests take their values from {unsearched}."))
    job = _whole_job(candidate, suite, found)
    affected = [] if job == suite.job else _affected(candidate, suite, found)
    if affected == []:
        return Comparison(suite, found, suite.after, notes=notes)
    narrowed = job if affected is None else job.narrowed_to(affected)
    result = runner.run(narrowed)
    if affected and narrowed.only:
        passed = {test.id for test in result.passed}
        if result.clean and all(test.id in passed or test.status == "skipped" for test in affected):
            notes.append(Checked(what=f"The old version of {text.count(len(affected), 'test')} passes too."))
            return Comparison(suite, found, replace(suite.after, tests=suite.after.tests | result.tests), notes=notes)
        # The failure may come from running these tests apart from the others.
        result = flaky.with_failures_of(runner, narrowed, result, runner.run(job))
    notes.append(result.summary("The old tests on the new source"))
    result, excused = flaky.excuse(runner, suite.baseline, job, result)
    unsteady = _failing_on_the_base_now(candidate, runner, suite, result)
    result = replace(result, tests=result.tests | {name: suite.after.tests[name] for name in unsteady})
    result = replace(result, code=0) if unsteady and not result.failures else result
    return Comparison(suite, found, result, (excused | unsteady) - suite.flaky, notes)


def expected_job(candidate: Candidate, baseline: Baseline) -> Job | None:
    """Return the job that `compare` will run if that is a whole suite, as far as the base's result tells."""
    before = baseline.result
    if not before.ran_tests or all(test.isolated for test in before.tests.values()):
        return None
    suite = Suite(baseline, baseline.job.on(candidate.new.tree), before)
    found = harness.find(candidate, baseline)
    job = _whole_job(candidate, suite, found)
    return job if job != suite.job and _affected(candidate, suite, found) is None else None


def _taken_as_they_are(candidate: Candidate, found: Harness) -> list[str]:
    """A test that the user allows to change is still run, for the record. Data and settings are simply taken."""
    return [path for path in found.whole if candidate.may_change(path) and not paths.is_test_code(path)]


def _whole_job(candidate: Candidate, suite: Suite, found: Harness) -> Job:
    tree = harness.old_tests_on_new_source(candidate, found, _taken_as_they_are(candidate, found))
    return suite.job.on(tree, "the old tests on the new source")


def _failing_on_the_base_now(candidate: Candidate, runner: Runner, suite: Suite, result: Result) -> frozenset[str]:
    """An untouched test may fail only because the machine has become busy since it passed on both sides."""
    on_both = {test.id for test in suite.before.passed} & {test.id for test in suite.passed}
    failed = [test for test in result.failures.values() if test.id in on_both and test.file]
    tests = [test for test in failed if test.file not in candidate.paths]
    for job in (suite.baseline.job.narrowed_to(tests), suite.baseline.job):  # Alone, a test may fail for that reason.
        if tests:
            again = runner.run(job, fresh=True)
            tests = [test for test in tests if again.fails_alike(test)]
    return frozenset(test.id for test in tests)


def _affected(candidate: Candidate, suite: Suite, found: Harness) -> list[Outcome] | None:
    """Return the base's failures and the old tests that the changed harness can affect, or None for any test."""
    changed = found.whole
    if found.mixed or not all(map(paths.is_test_code, changed)):
        return None
    before = suite.before
    tests = list(before.tests.values())
    from_folder = [posixpath.relpath(path, suite.job.folder or ".") for path in changed]
    if (neighbours := registry.of_runners(before.runners).tests_in_packages(from_folder, tests)) is not None:
        return list(dict.fromkeys([*neighbours, *before.failures.values()]))
    if not all(_runs_by_itself(candidate, suite, path) for path in changed):
        return None
    mentioning = candidate.old.grep([name_of(path).rpartition(".")[0] for path in changed], whole_words=True)
    if any(map(paths.language, set(mentioning) - set(changed))):
        return None  # Another file may import one of these.
    return [test for test in tests if test.bad or test.file in changed]


def _runs_by_itself(candidate: Candidate, suite: Suite, path: str) -> bool:
    """A file of which no runner reported a test may be a helper, or may be run by another step of the command."""
    result = suite.before if path in candidate.old.paths else suite.after
    tests = result.tests.values()
    return any(test.file == path for test in tests) and all(test.isolated for test in tests)
