"""Runs a reviewer's test in a throwaway checkout, and tells a fault of the project from one of the test."""

import posixpath
import re
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from dietrich.git import Entry, Files, Repo, trees
from dietrich.git.listing import SYMLINK
from dietrich.model import failures
from dietrich.model.result import Result, is_same_failure
from dietrich.model.verdict import Addition, ProofTest
from dietrich.runner.job import Job
from dietrich.suites import choice
from dietrich.suites.base import Base
from dietrich.suites.baseline import Baseline
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.registry import of_source
from dietrich_adapters.ecosystems.reports.results import Outcome, Selection

LONGEST_TEST = 20_000
LEAST_PATIENCE = 60
_FAILED_ASSERTION = re.compile(r"(?m)^\W*AssertionError\b|\bAssertion .* failed")


class Trial(NamedTuple):
    outcome: Literal["passes", "fails", "breaks", "silent", "unusable", "unstarted"]
    """It `fails` on an assertion or a crash in the project's code, and `breaks` in any other way that it causes.
    It is `silent` if the command passes and nothing shows that the test ran, and `unstarted` if no test can run."""
    message: str = ""
    detail: str = ""
    """The message with its frames."""
    tests: tuple[str, ...] = ()


def with_test(repo: Repo, tree: str, test: ProofTest, first_tree: str = "") -> str:
    """Return the tree with the test. With `first_tree`, its file is as it was there, whatever was edited since."""
    files = Files(repo, tree)
    original = Files(repo, first_tree) if first_tree and repo.resolve(first_tree, "tree") else files
    entries = {test.path: _with_addition(original, test)}
    if test.registration:
        entries[test.registration.path] = _with_addition(files, test.registration)
    return trees.edit(repo, tree, entries)


def _with_addition(files: Files, addition: Addition) -> Entry:
    content = files.contents([addition.path]).get(addition.path, b"")
    added = addition.content.strip("\r\n").encode(errors="replace") + b"\n"
    if b"\r\n" in content:
        added = re.sub(rb"\r?\n", b"\r\n", added)
    if added not in content:
        blank_lines = 2 if paths.language(addition.path) == "Python" else 1
        line_end = b"\r\n" if b"\r\n" in content else b"\n"
        content = (content.rstrip(b"\r\n") + line_end * (blank_lines + 1) if content else b"") + added
    if addition.path in files.paths:
        return Entry(files.paths[addition.path].mode, files.repo.store(content))
    return Entry("100755" if content.startswith(b"#!") else "100644", files.repo.store(content))


def fault_of(test: ProofTest, files: Files) -> str:
    """Return why the test may not be run at all, if so."""
    for addition in test.additions:
        path = addition.path
        is_plain = path == posixpath.normpath(path) and not re.search(r"(?i)^/|^\.\./|(^|/)\.git(/|$)|[\0\n]", path)
        is_link = path in files.paths and files.paths[path].mode == SYMLINK
        if not is_plain or is_link or path in files.paths.folders:
            return f"`{path}` is not a plain path of a file, from the top of the repository"
        if len(addition.content) > LONGEST_TEST:
            return f"it is longer than {LONGEST_TEST:,} characters"
    source = files.contents([test.path]).get(test.path, b"")
    holds_tests = paths.language(test.path) and of_source(test.path).with_tests_of(test.path, source, b"") != source
    if not (paths.is_test(test.path) or holds_tests) or paths.of_kind("test_setup")(test.path):
        return f"`{test.path}` is not the path of a test"
    if test.registration and test.registration.path not in files.paths:
        return f"`{test.registration.path}` does not exist"
    return ""


@dataclass(frozen=True)
class Trials:
    """Runs the reviewer's tests for one change."""

    base: Base
    changed: list[str]
    record: dict[str, list[int]] = field(default_factory=dict)
    """The lines of which it should be known which tests reach them."""

    def suite_for(self, path: str) -> Baseline:
        found = self.base.baselines(self.changed)
        return (choice.touched(found, [path]) or found)[0]

    def control(self, suite: Baseline, tree: str) -> Result:
        """Return the suite's result without a reviewer's test. After the gate it is known already."""
        if tree == self.base.tree:
            return suite.result
        runner = self.base.runner
        plain = replace(suite.job, tree=tree, record={})
        recording = replace(plain, record=self.record)
        return runner.known(recording) or runner.known(plain) or runner.run(recording)

    def job(self, suite: Baseline, tree: str, only: Selection | None, purpose: str) -> Job:
        patience = max(LEAST_PATIENCE, 3 * suite.result.seconds)
        limit = min(patience, self.base.origin.settings.test_timeout)
        return replace(suite.job, tree=tree, record={}, only=only, timeout=limit, purpose=purpose)

    def run(self, test: ProofTest, tree: str, first_tree: str = "", control: Result | None = None) -> Trial:
        files = Files(self.base.origin.repo, tree)
        suite = self.suite_for(test.path)
        control = control or self.control(suite, tree)
        tested = with_test(files.repo, tree, test, first_tree)
        job = self.job(suite, tested, Selection(files=[test.path]), "the reviewer's test")
        result = self.base.runner.run(job)
        trial = _read(result, control, files)
        is_surely_own = result.can_select or any(result.tests[name].file == test.path for name in trial.tests)
        if trial.outcome in ("fails", "breaks") and not result.timed_out and not is_surely_own:
            # The whole suite has run, so the failure may be that of another test which fails now and then.
            again = _read(self.base.runner.run(job), control, files)
            if (again.outcome, again.tests) != (trial.outcome, trial.tests):
                return Trial("unusable", "it does not fail in the same way twice")
        return trial

    def run_again(self, test: ProofTest, names: list[str], tree: str, first_tree: str) -> Trial:
        """Run a test that has failed before. The tree may have a version of it by now, so that is no control."""
        control = self.control(self.suite_for(test.path), tree)
        others = {name: known for name, known in control.tests.items() if name not in names}
        trial = self.run(test, tree, first_tree, replace(control, tests=others))
        return Trial("passes") if trial.outcome == "silent" and not (names and control.can_select) else trial


def _read(result: Result, control: Result, files: Files) -> Trial:
    failed = [test for test in result.failures.values() if _is_own_failure(test, result, control)]
    if failed:
        message = failed[0].message
        detail = failures.of_tests(failed[:1], result.output)
        is_assertion = failed[0].assertion and not failures.names_an_exception(message)
        shows_a_fault = failed[0].status == "failed" and (is_assertion or _is_in_project(detail, files))
    elif result.timed_out:
        message = detail = f"It does not end within {result.seconds:.0f} seconds."
        shows_a_fault = False
    elif result.is_cut_short:
        message = detail = failures.of_output(result.output)
        shows_a_fault = bool(_FAILED_ASSERTION.search(detail)) or _is_in_project(detail, files)
    else:
        return Trial("passes" if any(test.id not in control.tests for test in result.passed) else "silent")
    if result.lacks_network and not control.lacks_network:
        return Trial("unusable", "it needs a server or the network", detail)
    if control.is_cut_short and not failed:
        return Trial("unstarted", "The test command fails without the test too.", detail)
    names = tuple(test.id for test in failed if test.status == "failed")
    return Trial("fails" if shows_a_fault else "breaks", failures.gist(message), detail, names)


def _is_own_failure(test: Outcome, result: Result, control: Result) -> bool:
    """In TAP, tests of one name are numbered, so an added test can take the id of another."""
    if result.can_select:
        return test.id not in control.tests
    same = [old for old in control.failures.values() if is_same_failure(old.message, test.message)]
    return not any(old.id.partition("[")[0] == test.id.partition("[")[0] for old in same)


def _is_in_project(crash: str, files: Files) -> bool:
    """Tell whether the innermost frame of the repository lies in its source, and not in a test."""
    source = {PurePosixPath(path).stem for path in files.paths if paths.is_product(path) and paths.language(path)}
    for path in failures.files_in_frames(crash):
        if paths.is_test(path):
            return False
        if PurePosixPath(path).stem in source:  # A frame may lack the folder, or name a built copy.
            return True
    return False
