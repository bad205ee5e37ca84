"""Makes every test run that the rules need. It is the only part of the gate that starts the project's code."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dietrich.base import globs, text
from dietrich.base.errors import Inconclusive
from dietrich.checkouts import carry
from dietrich.git import Files, diff
from dietrich.judge.gate import linting, parsing, recording, unnoticed
from dietrich.judge.gate.candidate import Candidate
from dietrich.judge.gate.one_suite import SuiteMeasurement
from dietrich.judge.gate.proof_runs import ProofMeasurement, leaves_no_gap
from dietrich.judge.gate.rules import RULES
from dietrich.judge.gate.rules import suite as suite_rule
from dietrich.judge.gate.runs import Check, Suite, TestRuns
from dietrich.model.contract import Contract
from dietrich.model.result import Result
from dietrich.model.verdict import Checked, Finding, NotChecked
from dietrich.runner.runner import Workspace
from dietrich.suites import causes, choice
from dietrich.suites.baseline import Baseline
from dietrich.suites.survey import Survey
from dietrich_adapters import secrets
from dietrich_adapters.ecosystems import paths, registry
from dietrich_adapters.ecosystems.files import is_auxiliary, is_below

Meanwhile = Callable[[TestRuns], None]
"""It is called before a slow suite starts, if all that is known until then speaks for the change."""


def candidate_in(workspace: Workspace, base: str, tree: str, contract: Contract) -> Candidate:
    repo = workspace.repo
    changes = diff.changes(repo, base, tree)
    return Candidate(
        Files(repo, base), Files(repo, tree), changes, contract, workspace.settings, workspace.origin.folder
    )


def measure(workspace: Workspace, candidate: Candidate, meanwhile: Meanwhile | None = None) -> TestRuns:
    measurement = _Measurement(workspace, candidate, meanwhile)
    skipped = candidate.settings.skip_tests_for
    try:
        if candidate.paths and all(map(globs.matcher(skipped), candidate.paths)):
            why = f"only {text.some(skipped)} changed, as `skip-tests-for` allows"
            measurement.note(NotChecked(f"The tests were not run: {why}."))
        else:
            measurement.run_suites()
            if not measurement.has_failed():
                measurement.compare_tests()
                measurement.look_at_builds()
                measurement.look_for_tests_left_out()
                measurement.look_for_withheld_keys()
        if not measurement.runs.errors:
            measurement.run_checks_and_linters()
        parses = not any(fault.is_certain for fault in measurement.runs.syntax.values())
        if measurement.runs.suites and parses and not measurement.has_failed():
            measurement.look_at_the_proof()
    except Inconclusive as error:
        return replace(measurement.runs, errors=[*measurement.runs.errors, error])
    return measurement.runs


def without_running(candidate: Candidate, junit_files: Sequence[Path], why: str) -> TestRuns:
    """Take the results from JUnit XML. If there is none, `why` says why the tests were not run."""
    notes: list[Checked | NotChecked] = [] if junit_files else [NotChecked(f"The tests were not run: {why}.")]
    if tests := list(filter(paths.is_test, candidate.paths)):
        notes.append(NotChecked(f"The old versions of {text.some(tests)} were not run on the new source."))
    if not junit_files:
        return TestRuns(notes=notes, syntax=parsing.faults(candidate))
    from dietrich_adapters.ecosystems.reports import junit

    report = junit.read(junit_files, candidate.new.repo.root)
    names = text.some([file.name for file in junit_files])
    reported = Result(names, runners=report.runners, tests=report.tests, fault=report.fault)
    return TestRuns(notes=notes, syntax=parsing.faults(candidate), reported=reported)


class _Measurement:
    """Each step adds to `runs`, so that the earlier results are kept if a later step fails."""

    def __init__(self, workspace: Workspace, candidate: Candidate, meanwhile: Meanwhile | None) -> None:
        self.workspace = workspace
        self.candidate = candidate
        self.base = candidate.old.tree
        self.tree = candidate.new.tree
        self.runs = TestRuns(syntax=parsing.faults(candidate, workspace))
        self._one = SuiteMeasurement(workspace, candidate, self.note)
        self._proof = ProofMeasurement(workspace, candidate)
        self._meanwhile = meanwhile
        self._has_linted = False

    def _add(self, **results: Any) -> None:
        self.runs = replace(self.runs, **results)

    def note(self, note: Checked | NotChecked) -> None:
        self._add(notes=[*self.runs.notes, note])

    def has_failed(self) -> bool:
        found = [one for suite in self.runs.suites for one in suite_rule.check(self.candidate, suite)]
        statuses = {one.status for one in found if isinstance(one, Finding)}
        return bool(self.runs.errors or statuses & {"red", "inconclusive"})

    def run_suites(self) -> None:
        """The commands are the base's. The candidate can only add suites, for subprojects that had none."""
        survey = self.workspace.survey(self.base)
        old = self._baselines(survey)
        touched = choice.touched(old, self.candidate.paths)
        for baseline in sorted(old, key=lambda one: one not in touched):
            if baseline.folder and not any(is_below(path, baseline.folder) for path in self.candidate.new.paths):
                self._add(deleted=[*self.runs.deleted, baseline])
            elif self.has_failed() and baseline not in touched:
                self.note(NotChecked(f"`{baseline.command.line}` was not run after that failure."))
            else:
                self._run_suite(baseline, baseline in touched, is_alone=touched == [baseline])
        if not self.has_failed():
            self._run_new_suites(survey, has_none=not self.runs.suites)

    def _baselines(self, survey: Survey) -> list[Baseline]:
        """Return none for a base with no command of its own, if the candidate brings one."""
        if not survey.tree.paths:  # This is the first commit.
            return []
        has_command = self.candidate.settings.test or survey.has_test_commands
        if not has_command and self.workspace.survey(self.tree).has_test_commands and not survey.seeming_tests():
            return []
        return choice.run_baselines(self.workspace, survey, self.candidate.paths)

    def _run_new_suites(self, old: Survey, has_none: bool) -> None:
        new = self.workspace.survey(self.tree)
        added = [path for path in self.candidate.paths if path not in self.candidate.old.paths]
        if not has_none and not added:
            return
        with recording.of_changed_lines(self.workspace, self.candidate):  # A trial is also the run on the candidate.
            if has_none:
                found = choice.run_baselines(self.workspace, new, self.candidate.paths)
            else:
                ran = [replace(suite.baseline, result=suite.after) for suite in self.runs.suites]
                found = choice.of_new_subprojects(self.workspace, old, new, self.candidate.paths, ran)
        for trial in found:
            self._run_suite(replace(trial, result=Result(trial.command.line), no_tests=True), is_touched=True)

    def _run_suite(self, baseline: Baseline, is_touched: bool, is_alone: bool = False) -> None:
        """`is_alone` says that the change is in no other suite's part of the repository."""
        for caveat in baseline.caveats:
            self.note(NotChecked(caveat))
        if not is_touched and (baseline.fault or not (baseline.result.clean or baseline.result.ran_tests)):
            why = baseline.fault.cause if baseline.fault else "It runs no test, even before the change."
            self.note(NotChecked(f"`{baseline.command.line}` was left out. {why}"))
            return
        suite = replace(self._on_candidate(baseline, is_alone), is_touched=is_touched)
        if error := suite_rule.outside_cause(self.candidate, suite) or self._withheld_key(suite):
            self._add(errors=[*self.runs.errors, error])
            return
        if baseline.subproject:
            self.note(Checked(what=f"`{baseline.command.line}` was chosen because {baseline.reason}."))
        self._add(suites=[*self.runs.suites, suite])

    def _on_candidate(self, baseline: Baseline, is_alone: bool) -> Suite:
        first = self._one.likeliest_tests(baseline.result)
        if first and first.confirmed:
            return Suite(baseline, first.result)
        if first and first.have_passed and is_alone:
            ahead = self._look_ahead(Suite(baseline, first.result, is_whole=False))
            if leaves_no_gap(ahead):
                return self._one.on_candidate(baseline, first.result.lines)
        return self._one.on_candidate(baseline)

    def _look_ahead(self, likeliest: Suite) -> TestRuns:
        """Measure the proof with the likeliest tests. The whole suite can close its gaps, but cannot open any."""
        if self._proof.wants_mutants or self._meanwhile:
            self.run_checks_and_linters(likeliest.after.command)
            if self.is_red():
                return self.runs
        ahead = self._proof.added_to(self.runs, [likeliest])
        if self._meanwhile:
            pending = NotChecked("The other tests run during this review. They may close gaps that are listed here.")
            self._meanwhile(replace(ahead, notes=[likeliest.after.summary("The likeliest tests"), pending]))
        return ahead

    def _withheld_key(self, suite: Suite) -> Inconclusive | None:
        """The change may bring the first code that reads such a key."""
        if suite.after.clean or not any(name in suite.after.all_output for name in secrets.withheld()):
            return None
        return causes.withheld_key(self.workspace, self.tree, suite.after)

    def compare_tests(self) -> None:
        for number, suite in enumerate(self.runs.suites):
            if not suite.baseline.no_tests:
                compared = self._one.with_new_tests(self._one.with_old_tests(suite))
                self._add(suites=[*self.runs.suites[:number], compared, *self.runs.suites[number + 1 :]])

    def look_at_builds(self) -> None:
        """A changed file that the tests do not read may be an input of a generated file that they do read."""
        candidate = self.candidate
        results = [suite.after for suite in self.runs.suites if not suite.baseline.no_tests]
        changed = [one.path for one in candidate.changes if one.new and paths.is_product(one.path)] if results else []
        native = list(filter(paths.is_native, changed))
        self._add(not_built=unnoticed.among(self.workspace, candidate, native, results))
        root = self.workspace.repo.root
        generated = carry.files(root, self.workspace.origin.generated)
        inputs = {path: carry.made_from(root, path, candidate.paths) for path in filter(carry.holds_code, generated)}
        if inputs and not any(inputs.values()):
            others = [path for path in changed if path not in native and not paths.is_prose(path)]
            inputs = dict.fromkeys(inputs, unnoticed.among(self.workspace, candidate, others, results))
        self._add(generated={path: inputs.get(path, []) for path in generated})

    def look_at_the_proof(self) -> None:
        """This comes last, because mutants are worth their time only if nothing else is wrong."""
        if self.candidate.settings.proof == "off":
            self.note(NotChecked("With --proof off, neither untested lines nor weak tests were looked for."))
        elif suites := [suite for suite in self.runs.suites if not suite.after.found_no_tests]:
            self.runs = self._proof.added_to(self.runs, suites)

    def look_for_tests_left_out(self) -> None:
        """This works only for the runners that say in which file a test is."""
        tests = [test for suite in self.runs.suites for test in suite.after.tests.values()]
        reported = {test.file for test in tests}.intersection(self.candidate.new.paths)
        if self.candidate.settings.test or not reported or not all(test.file for test in tests):
            return
        ecosystems = set(map(registry.of_source, reported))
        parts = [suite.baseline.subproject for suite in self.runs.suites if suite.baseline.subproject]
        own = [path for part in parts if part.ecosystem in ecosystems for path in part.tests]
        rest = [path for path in dict.fromkeys(own) if path not in reported and not is_auxiliary(path)]
        if left_out := self.workspace.survey(self.tree).holding_tests(rest):
            self.note(NotChecked(f"No suite reported a test from {text.some(left_out)}."))

    def look_for_withheld_keys(self) -> None:
        """A test may skip itself, or return early, if a key is missing."""
        has_skips = any(suite.after.count("skipped") for suite in self.runs.suites)
        for name in (name for name in secrets.withheld() if name not in self.candidate.settings.pass_env):
            readers = filter(paths.language, self.candidate.new.grep([name], whole_words=True))
            if files := [path for path in readers if has_skips or paths.is_test(path)]:
                what = f"Dietrich withholds {name}, which {text.some(files, 3)} reads"
                self.note(NotChecked(f"{what}, so tests that need it may not have run. See `pass-env`."))

    def run_checks_and_linters(self, *coming: str) -> None:
        """Run the settings' checks and the contract's commands, but none that has run or is `coming` as a suite."""
        results = [one.after for one in self.runs.suites] + [one.after for one in self.runs.checks]
        done = {*coming, *(result.command for result in results)}
        for command in dict.fromkeys([*self.candidate.settings.checks.values(), *self.candidate.contract.commands]):
            if command not in done:
                after = self._one.run_unless_passed(self.tree, command)
                before = None if after.clean else self._one.run_unless_passed(self.base, command)
                self._add(checks=[*self.runs.checks, Check(after, before)])
        if not self._has_linted:
            self._has_linted = True
            self._add(lint=list(linting.run(self.workspace, self.candidate, self.is_red)))

    def is_red(self) -> bool:
        found = (one for rule in RULES for one in rule(self.candidate, self.runs))
        return any(isinstance(one, Finding) and one.status == "red" for one in found)
