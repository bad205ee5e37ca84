"""Makes every test run that the rules need. It is the only part of the gate that starts the project's code."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dietrich.base import globs, text
from dietrich.base.errors import Inconclusive
from dietrich.git import Files, diff
from dietrich.judge.gate import fail_fast, flaky, harness, narrowing
from dietrich.judge.gate.candidate import Candidate
from dietrich.judge.gate.rules import suite as suite_rule
from dietrich.judge.gate.runs import Check, NewTests, Suite, TestRuns
from dietrich.model.contract import Contract
from dietrich.model.result import Result
from dietrich.model.verdict import Checked, Finding, NotChecked
from dietrich.workspace import Workspace
from dietrich.workspace.baseline import Baseline, run_baseline
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.results import Selection


def candidate_in(workspace: Workspace, base: str, tree: str, contract: Contract) -> Candidate:
    repo = workspace.repo
    changes = diff.changes(repo, base, tree)
    return Candidate(
        Files(repo, base), Files(repo, tree), changes, contract, workspace.settings, workspace.origin.folder
    )


def measure(workspace: Workspace, candidate: Candidate) -> TestRuns:
    measurement = _Measurement(workspace, candidate)
    skipped = candidate.settings.skip_tests_for
    try:
        if candidate.paths and all(map(globs.matcher(skipped), candidate.paths)):
            why = f"only {text.some(skipped)} changed, as `skip-tests-for` allows"
            measurement.note(NotChecked(f"The tests were not run: {why}."))
        else:
            suite = measurement.run_suite()
            statuses = {one.status for one in suite_rule.check(candidate, measurement.runs) if isinstance(one, Finding)}
            if not suite.baseline.no_tests and not statuses & {"red", "inconclusive"}:
                old_tests = measurement.run_old_tests(suite)
                measurement.run_new_tests(suite, old_tests)
        measurement.run_checks()
    except Inconclusive as error:
        return replace(measurement.runs, error=error)
    return measurement.runs


def without_running(candidate: Candidate, junit_files: Sequence[Path], why: str) -> TestRuns:
    """Take the results from JUnit XML. If there is none, `why` says why the tests were not run."""
    notes: list[Checked | NotChecked] = [] if junit_files else [NotChecked(f"The tests were not run: {why}.")]
    if tests := list(filter(paths.is_test, candidate.paths)):
        notes.append(NotChecked(f"The old versions of {text.some(tests)} were not run on the new source."))
    if not junit_files:
        return TestRuns(notes=notes)
    from dietrich_adapters.ecosystems import junit

    report = junit.read(junit_files, candidate.new.repo.root)
    names = text.some([file.name for file in junit_files])
    return TestRuns(notes=notes, reported=Result(names, runners=report.runners, tests=report.tests, fault=report.fault))


class _Measurement:
    """Each step adds to `runs`, so that the earlier results are kept if a later step fails."""

    def __init__(self, workspace: Workspace, candidate: Candidate) -> None:
        self.workspace = workspace
        self.candidate = candidate
        self.base = candidate.old.tree
        self.tree = candidate.new.tree
        self.runs = TestRuns()

    def _add(self, **results: Any) -> None:
        self.runs = replace(self.runs, **results)

    def note(self, *notes: Checked | NotChecked) -> None:
        self._add(notes=[*self.runs.notes, *notes])

    def run_suite(self) -> Suite:
        baseline = self._baseline()
        self.note(*map(NotChecked, baseline.caveats))
        command = self._command(baseline)
        result = self._likeliest_tests(command, baseline.result) or self._whole_suite(command, baseline.result)
        suite = Suite(baseline, result)
        if error := suite_rule.outside_cause(self.candidate, suite):
            raise error
        self._add(suite=suite)
        return suite

    def _baseline(self) -> Baseline:
        """The command is the base's. Only a base that has none, as before a first commit, takes the candidate's."""
        survey = self.workspace.survey(self.base)
        if survey.files and (self.candidate.settings.test or survey.test_commands):
            return run_baseline(self.workspace, survey)
        command = run_baseline(self.workspace, self.workspace.survey(self.tree)).command
        return Baseline(command, Result(command.line), no_tests=True)

    def _command(self, baseline: Baseline) -> str:
        """The first tests of a repository may use any runner that needs no setting."""
        survey = self.workspace.survey(self.tree)
        if baseline.no_tests and baseline.command.is_default and survey.default_commands:
            return run_baseline(self.workspace, survey, survey.default_commands).command.line
        return baseline.command.line

    def _likeliest_tests(self, command: str, before: Result) -> Result | None:
        """Return the result of the tests that are likeliest to fail, if it already makes the change red."""
        if self.workspace.is_known_to_pass(self.tree, command):
            return None
        if not (early := fail_fast.early_failure(self.workspace, self.candidate, before)):
            return None
        fail_fast.remember_failures(self.workspace, early.result)
        self.note(early.result.summary(f"The likeliest tests first: `{command}`"))
        self.note(NotChecked("The rest of the suite was not run after that failure."))
        if len(early.result.failures) > 1:
            self.note(NotChecked(f"Of the failures, only {early.confirmed} was run again and on the base."))
        return early.result

    def _whole_suite(self, command: str, before: Result) -> Result:
        result = self._run_unless_passed(self.tree, command)
        if flaky.passed_by_luck(self.workspace, before, self.tree, result):
            result = self.workspace.run(self.tree, command, fresh=True)
        self.note(result.summary())
        fail_fast.remember_failures(self.workspace, result)
        return self._excuse_flaky(before, self.tree, result)

    def _run_unless_passed(self, tree: str, command: str) -> Result:
        """A failure in the cache is not trusted, because its cause may have gone away."""
        result = self.workspace.run(tree, command)
        return self.workspace.run(tree, command, fresh=True) if result.cached and not result.clean else result

    def _excuse_flaky(self, before: Result, tree: str, result: Result) -> Result:
        """Return the result with its flaky tests counted as passed."""
        if not (excused := flaky.excused(self.workspace, self.base, before, tree, result)):
            return result
        self._add(flaky=self.runs.flaky | excused)
        tests = result.tests | {name: replace(result.tests[name], status="passed") for name in excused}
        return replace(result, tests=tests, code=0 if excused == result.failures.keys() else result.code)

    def run_old_tests(self, suite: Suite) -> Result:
        """Run the base's tests, with the base's test settings, on the new source."""
        found = harness.find(self.candidate, suite.baseline)
        self._add(harness=found)
        # A test that the user allows to change is still run, for the record. Data and settings are simply taken.
        allowed = [path for path in found.whole if self.candidate.may_change(path) and not paths.is_test_code(path)]
        if allowed:
            self.note(NotChecked(f"The changes to {text.some(allowed)} were allowed and taken as they are."))
        if unsearched := text.some(found.unsearched):
            self.note(NotChecked(f"Too many files changed to see whether tests take their values from {unsearched}."))
        tree = harness.old_tests_on_new_source(self.candidate, found, allowed)
        result = suite.after if tree == self.tree else self._affected_old_tests(suite, tree)
        if not result:
            result = self._run_unless_passed(tree, suite.before.command)
            self.note(result.summary("The old tests on the new source"))
            result = self._excuse_flaky(suite.before, tree, result)
        self._add(old_tests=result)
        return result

    def _affected_old_tests(self, suite: Suite, tree: str) -> Result | None:
        """Run only the old tests that the change to the harness can affect. Return None if that is not enough."""
        tests = narrowing.affected(self.candidate, self.runs.harness, suite.before)
        if tests is None or not (selection := Selection.of(tests)):
            return None
        outcomes = self.workspace.run(tree, suite.before.command, selection).tests if tests else {}
        passed = {name for name, test in outcomes.items() if test.status == "passed"}
        if not all(test.id in passed or test.status == "skipped" for test in tests):
            return None  # The failure may come from running the test apart from the others.
        if tests:
            self.note(Checked(what=f"The old version of {text.count(len(tests), 'test')} passes too."))
        return replace(suite.after, tests=suite.after.tests | outcomes)

    def run_new_tests(self, suite: Suite, old_tests: Result) -> None:
        """Run the new and edited tests on the old source, where they should fail."""
        candidate = self.candidate
        found = self.runs.harness
        if not found.leaves_source(candidate.paths):
            return
        passed = [one for one in suite.after.tests.values() if one.status == "passed" and one.id not in self.runs.flaky]
        new = [test for test in passed if test.id not in suite.before.tests]
        old = [test for test in passed if test.id in suite.before.tests]
        if candidate.settings.require_proof:  # Then a new assertion in an old test counts too.
            edited = [test for test in old if candidate.file_of(test) in found.paths]
        else:
            edited = [test for test in old if test.id in old_tests.failures]
        if (tests := new + edited) or (found.paths and not suite.after.runners):
            tree = harness.new_tests_on_old_source(candidate, found)
            self._add(new_tests=NewTests(tests, self.workspace.run(tree, suite.after.command, Selection.of(tests))))

    def run_checks(self) -> None:
        """Run the named checks of the settings, and the commands of the contract."""
        commands = dict.fromkeys([*self.candidate.settings.checks.values(), *self.candidate.contract.commands])
        for command in commands:
            if not self.runs.suite or command != self.runs.suite.before.command:
                after = self.workspace.run(self.tree, command)
                before = None if after.clean else self.workspace.run(self.base, command)
                self._add(checks=[*self.runs.checks, Check(after, before)])
        for kind in () if commands else ("lint", "types"):
            if found := next((one for one in self.workspace.survey(self.base).commands if one.kind == kind), None):
                self.note(NotChecked(f"`{found.line}` ({kind}) was not run; `dietrich init` makes it a check."))
