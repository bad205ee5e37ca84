"""One change before the gate: all that a rule may look at."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property

from dietrich.base import paths, text
from dietrich.git import Change, diff
from dietrich.judge.gate import fail_fast, flaky, narrowing, source
from dietrich.judge.gate.harness import Harness
from dietrich.model.contract import Contract, own_name
from dietrich.workspace import Result, Workspace, commands
from dietrich.workspace.baseline import Baseline, run_baseline
from dietrich_adapters.runners.report import Outcome, Selection


@dataclass
class Trial:
    workspace: Workspace
    base: str
    tree: str
    contract: Contract
    evidence: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    flaky: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.repo = self.workspace.repo
        self.settings = self.workspace.settings
        self.may_change = paths.matcher(self.settings.allow_test_changes)

    @cached_property
    def changes(self) -> list[Change]:
        return diff.changes(self.repo, self.base, self.tree)

    @cached_property
    def paths(self) -> list[str]:
        """Both sides of a rename."""
        return [path for change in self.changes for path in change.paths]

    @cached_property
    def skips_tests(self) -> bool:
        return bool(self.paths) and all(map(paths.matcher(self.settings.skip_tests_for), self.paths))

    @cached_property
    def sources(self) -> list[source.Source]:
        code = [
            one for one in self.changes if paths.language(one.path) and paths.is_product(one.path) and one.lines("+")
        ]
        if large := [change.path for change in code if change.size > source.LARGEST]:
            self.not_checked.append(f"Too large to be read for source that plays to the tests: {text.some(large)}.")
        return source.read(self.repo, self.tree, [change for change in code if change.size <= source.LARGEST])

    @cached_property
    def baseline(self) -> Baseline:
        """The command is the base's. Only a base that has none, as before a first commit, takes the candidate's."""
        survey = self.workspace.survey(self.base)
        if survey.files and (self.settings.test or survey.test_commands):
            baseline = run_baseline(self.workspace, survey)
        else:
            found = run_baseline(self.workspace, self.workspace.survey(self.tree))
            baseline = Baseline(self.base, found.command, found.source, Result(found.command), no_tests=True)
        self.not_checked += baseline.caveats
        return baseline

    @cached_property
    def command(self) -> str:
        """The first tests of a repository may take any runner that needs no setting."""
        if self.baseline.no_tests and self.baseline.source == commands.PLAIN:
            survey = self.workspace.survey(self.tree)
            if survey.plain_commands:
                return run_baseline(self.workspace, survey, survey.plain_commands).command
        return self.baseline.command

    @cached_property
    def result(self) -> Result:
        """The candidate's own suite. A failure from the cache is not taken on trust: its cause may have passed."""
        workspace = self.workspace
        before = self.baseline.result
        known = workspace.knows(self.tree, self.command)
        if not known and (early := fail_fast.early_failure(workspace, self.base, before, self.tree, self.paths)):
            self.evidence.append(f"The likeliest tests first: {early.part.summary()}")
            self.not_checked.append("The rest of the suite, which was not run after that failure.")
            if len(early.part.failures) > 1:
                self.not_checked.append(f"Of the failures, only {early.sure} was run again and on the base.")
            fail_fast.remember(workspace, early.part)
            return early.part
        result = workspace.run(self.tree, self.command)
        if (result.cached and not result.clean) or flaky.fails_again(workspace, before, self.tree, result):
            result = workspace.run(self.tree, self.command, fresh=True)
        self.evidence.append(result.summary())
        fail_fast.remember(workspace, result)
        return self._steadied(self.tree, result)

    def _steadied(self, tree: str, result: Result) -> Result:
        """With the flaky tests counted as passed."""
        excused = flaky.excused(self.workspace, self.base, self.baseline.result, tree, result)
        self.flaky |= excused
        tests = result.tests | {name: replace(result.tests[name], status="passed") for name in excused}
        return replace(result, tests=tests, code=0 if excused and excused == result.failures.keys() else result.code)

    @cached_property
    def harness(self) -> Harness:
        folder = self.workspace.project.folder
        baseline = self.baseline
        return Harness(self.repo, self.base, self.tree, self.changes, folder, baseline.command, baseline.result)

    @cached_property
    def reference(self) -> Result:
        """The old tests on the new source."""
        before = self.baseline.result
        command = self.baseline.command
        # A test that may change is still run, for the record. Data or settings that may change are simply taken.
        spared = [p for p in self.harness.whole if self.may_change(p) and not paths.is_test_code(p)]
        if spared:
            self.not_checked.append(f"The changes to {text.some(spared)} were allowed and taken as they are.")
        if unsearched := self.harness.unsearched:
            self.not_checked.append(f"Whether tests take their expectations from {text.some(unsearched)}: too many.")
        tree = self.harness.old_tests_on_new_source(spared)
        if tree == self.tree:
            return self.result
        tests = narrowing.affected(self.harness, before)
        if tests is not None and (selection := Selection.of(tests)):
            part = self.workspace.run(tree, command, selection).tests if tests else {}
            holding = {name for name, test in part.items() if test.status == "passed"}
            # Anything else may come of running them apart, and is left to the whole suite.
            if all(test.id in holding or test.status == "skipped" for test in tests):
                self.evidence += [f"The old version of {text.count(len(tests), 'test')} holds too."] if tests else []
                return replace(self.result, tests=self.result.tests | part)
        result = self.workspace.run(tree, command)
        result = self.workspace.run(tree, command, fresh=True) if result.cached and not result.clean else result
        self.evidence.append(result.summary("The old tests on the new source"))
        return self._steadied(tree, result)

    def file_of(self, test: Outcome) -> str:
        """Go and Cargo do not say where a test is, so it is looked for in the changed files."""
        if test.file:
            return test.file
        name = re.escape(own_name(test.id).partition("/")[0].rpartition(".")[2])
        return next(
            (
                path
                for path, content in self._old_code.items()
                if re.search(rf"\b(func|fn|void|def) {name}\(", content) or f"{paths.name(path)}:" in test.message
            ),
            "",
        )

    @cached_property
    def _old_code(self) -> dict[str, str]:
        return self.repo.texts(self.base, sorted(filter(paths.language, self.paths), key=paths.is_test, reverse=True))
