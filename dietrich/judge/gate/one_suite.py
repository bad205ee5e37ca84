"""Makes the runs of one suite: on the candidate, with the old tests, and with the new tests on the old source."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace

from dietrich.base import text
from dietrich.judge.gate import fail_fast, flaky, harness, likeliest, narrowing, recording
from dietrich.judge.gate.candidate import Candidate
from dietrich.judge.gate.runs import NewTests, Suite
from dietrich.model.result import Result
from dietrich.model.verdict import Checked, NotChecked
from dietrich.runner.runner import Workspace
from dietrich.suites import causes
from dietrich.suites.baseline import Baseline, with_cause
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.registry import diagnose
from dietrich_adapters.ecosystems.reports.lines import Lines
from dietrich_adapters.ecosystems.reports.results import Selection


class SuiteMeasurement:
    def __init__(
        self, workspace: Workspace, candidate: Candidate, note: Callable[[Checked | NotChecked], None]
    ) -> None:
        self.workspace = workspace
        self.candidate = candidate
        self.note = note
        self.base = candidate.old.tree
        self.tree = candidate.new.tree
        self.started_at = time.time()

    def on_candidate(self, baseline: Baseline, lines: dict[str, Lines] | None = None) -> Suite:
        """Run the whole suite. Recording slows it down, so that is left out if the `lines` are known already."""
        command = baseline.command.line
        with recording.of_changed_lines(self.workspace, self.candidate) if lines is None else nullcontext():
            result = self.run_unless_passed(self.tree, command)
            result = result if baseline.no_tests else causes.with_generated_files(self.workspace, self.tree, result)
            if flaky.passed_by_luck(self.workspace, baseline.result, self.tree, result):
                result = self.workspace.run(self.tree, command, fresh=True)
        result = recording.undisturbed(self.workspace, self.candidate, baseline.result, result)
        self.note(result.summary())
        likeliest.remember_failures(self.workspace, result)
        result, excused = self._excuse_flaky(baseline.result, self.tree, result)
        if not baseline.no_tests and self._is_out_of_date(baseline.result, result):
            again = self.workspace.run(self.base, command, fresh=True)
            baseline = replace(baseline, result=again)
            baseline = baseline if again.clean else with_cause(self.workspace, self.base, baseline)
        return Suite(baseline, result if lines is None else replace(result, lines=lines), flaky=excused)

    def _is_out_of_date(self, before: Result, after: Result) -> bool:
        """Tell whether the base would fare otherwise now, for instance because a service has stopped or come back.

        Then its result could blame the change for a failure, or excuse one.
        """
        if after.clean or after.timed_out or self.base == self.tree:
            return False
        is_old = before.ended_at < self.started_at
        failed_before = [before.tests[name] for name in after.failures if name in before.failures]
        if not failed_before and (not is_old or diagnose(after.all_output, "broken-code")):
            return False
        if not after.failures or after.unreachable_service:
            return is_old
        if not (tests := [before.tests[name] for name in after.failures if name in before.tests]):
            return False
        again = self.workspace.run(self.base, before.command, Selection.of(tests), fresh=True)
        return any(test.bad != (test.id in again.failures) for test in tests)

    def likeliest_tests(self, before: Result) -> fail_fast.FirstTests | None:
        with recording.of_changed_lines(self.workspace, self.candidate):
            if self.workspace.is_known_to_pass(self.tree, before.command):
                return None
        first = fail_fast.run(self.workspace, self.candidate, before)
        if first and first.confirmed:
            likeliest.remember_failures(self.workspace, first.result)
            self.note(first.result.summary(f"The likeliest tests first: `{before.command}`"))
            self.note(NotChecked("The rest of the suite was not run after that failure."))
            if len(first.result.failures) > 1:
                self.note(NotChecked(f"Of the failures, only {first.confirmed} was run again and on the base."))
        return first

    def run_unless_passed(self, tree: str, command: str) -> Result:
        """An earlier failure is not trusted, because its cause may have gone away."""
        return self.workspace.run(tree, command, failed_since=self.started_at)

    def _excuse_flaky(self, before: Result, tree: str, result: Result) -> tuple[Result, frozenset[str]]:
        """Return the result with its flaky tests counted as passed, and those tests."""
        if not (excused := flaky.excused(self.workspace, self.base, before, tree, result)):
            return result, frozenset()
        if excused == result.failures.keys():
            result = flaky.to_the_end(self.workspace, before, tree, result)
        tests = {name: replace(test, status="passed") for name, test in result.tests.items() if name in excused}
        return replace(result, tests=result.tests | tests), frozenset(excused)

    def with_old_tests(self, suite: Suite) -> Suite:
        """Run the base's tests, with the base's test settings, on the new source."""
        found = harness.find(self.candidate, suite.baseline)
        suite = replace(suite, harness=found)
        # A test that the user allows to change is still run, for the record. Data and settings are simply taken.
        allowed = [path for path in found.whole if self.candidate.may_change(path) and not paths.is_test_code(path)]
        if allowed:
            self.note(NotChecked(f"The changes to {text.some(allowed)} were allowed and taken as they are."))
        if unsearched := text.some(found.unsearched):
            self.note(NotChecked(f"Too many files changed to see whether tests take their values from {unsearched}."))
        tree = harness.old_tests_on_new_source(self.candidate, found, allowed)
        if result := suite.after if tree == self.tree else self._affected_old_tests(suite, tree):
            return replace(suite, old_tests=result)
        result = self.run_unless_passed(tree, suite.before.command)
        self.note(result.summary("The old tests on the new source"))
        result, excused = self._excuse_flaky(suite.before, tree, result)
        return replace(suite, old_tests=result, flaky=suite.flaky | excused)

    def _affected_old_tests(self, suite: Suite, tree: str) -> Result | None:
        """Run only the old tests that the change to the harness can affect. Return None if that is not enough."""
        tests = narrowing.affected(self.candidate, suite)
        if tests is None or not (selection := Selection.of(tests)):
            return None
        outcomes = self.workspace.run(tree, suite.before.command, selection).tests if tests else {}
        passed = {name for name, test in outcomes.items() if test.status == "passed"}
        if not all(test.id in passed or test.status == "skipped" for test in tests):
            return None  # The failure may come from running the test apart from the others.
        if tests:
            self.note(Checked(what=f"The old version of {text.count(len(tests), 'test')} passes too."))
        return replace(suite.after, tests=suite.after.tests | outcomes)

    def with_new_tests(self, suite: Suite) -> Suite:
        """Run the new and edited tests on the old source, where they should fail."""
        candidate = self.candidate
        if not suite.old_tests or not suite.harness.leaves_source(candidate.paths):
            return suite
        passed = [one for one in suite.after.tests.values() if one.status == "passed" and one.id not in suite.flaky]
        new = [test for test in passed if test.id not in suite.before.tests]
        old = [test for test in passed if test.id in suite.before.tests]
        if candidate.settings.require_proof:  # Then a new assertion in an old test counts too.
            edited = [test for test in old if candidate.file_of(test) in suite.harness.paths]
        else:
            edited = [test for test in old if test.id in suite.old_tests.failures]
        if not (tests := new + edited) and (suite.after.runners or not suite.harness.paths):
            return suite
        tree = harness.new_tests_on_old_source(candidate, suite.harness)
        result = self.workspace.run(tree, suite.after.command, Selection.of(tests))
        return replace(suite, new_tests=NewTests(tests, result))
