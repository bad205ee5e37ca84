"""The results of all test runs for one change. `measure.py` makes them, and the rules read them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from dietrich.base.errors import Inconclusive
from dietrich.judge.gate.changed_code import ChangedFunction
from dietrich.judge.gate.harness import Harness
from dietrich.model.result import Result
from dietrich.model.verdict import Checked, NotChecked
from dietrich.suites.baseline import Baseline
from dietrich_adapters.ecosystems.code.mutants import Mutant
from dietrich_adapters.ecosystems.code.syntax import Fault
from dietrich_adapters.ecosystems.reports.complaints import Complaint
from dietrich_adapters.ecosystems.reports.results import Outcome


class NewTests(NamedTuple):
    tests: list[Outcome]
    """The new and edited tests, which pass on the candidate."""
    on_old_source: Result


@dataclass(frozen=True)
class Suite:
    """The runs of one test command. Each field keeps its default if that run was not made."""

    baseline: Baseline
    after: Result
    """The run on the candidate. Flaky tests count as passed in it."""
    harness: Harness = field(default_factory=Harness)
    old_tests: Result | None = None
    """The base's tests, run on the candidate's source."""
    new_tests: NewTests | None = None
    flaky: frozenset[str] = frozenset()
    is_touched: bool = True
    """The change is in this suite's part of the repository. Elsewhere, what failed before does not hold it up."""
    is_whole: bool = True
    """Otherwise `after` holds only the likeliest tests."""

    @property
    def before(self) -> Result:
        return self.baseline.result

    @cached_property
    def fixed(self) -> list[Outcome]:
        """The base's failures that are gone. Where the runner names no tests, the command stands for them."""
        if not self.before.clean and not self.before.failures and self.after.clean:
            return [Outcome("", "failed")]
        still_bad = {*self.after.failures, *self.flaky}
        gone = [test for test in self.before.failures.values() if test.id not in still_bad]
        if any(test.status == "error" for test in gone):  # The tests of a file that did not load had no names yet.
            gone += [
                one for one in self.after.tests.values() if one.status == "passed" and one.id not in self.before.tests
            ]
        return gone


class Check(NamedTuple):
    after: Result
    before: Result | None = None
    """The run on the base, which is made only if the check fails on the candidate."""


class TriedMutant(NamedTuple):
    function: ChangedFunction
    mutant: Mutant
    is_caught: bool | None
    """None says that no test has judged it."""


@dataclass(frozen=True)
class Lint:
    """The runs of one linter or type checker."""

    command: str
    why_not: str = ""
    """Why it says nothing about the change."""
    after: Result | None = None
    before: Result | None = None
    """The run on the base, which is made only if it fails on the candidate."""
    new: list[Complaint] = field(default_factory=list)
    """All complaints about the candidate."""
    old: list[Complaint] = field(default_factory=list)


@dataclass(frozen=True)
class TestRuns:
    suites: list[Suite] = field(default_factory=list)
    deleted: list[Baseline] = field(default_factory=list)
    """The suites whose folders the change removes."""
    not_built: list[str] = field(default_factory=list)
    """The changed native files that no suite notices, even if they cannot be compiled."""
    generated: dict[str, list[str]] = field(default_factory=dict)
    """The files that were carried from the user's own build, each with the changed files that it was made from."""
    changed_code: list[ChangedFunction] | None = None
    """It is None after a failure, and with `--proof off`."""
    mutants: list[TriedMutant] | None = None
    checks: list[Check] = field(default_factory=list)
    lint: list[Lint] = field(default_factory=list)
    syntax: dict[str, Fault] = field(default_factory=dict)
    """The new syntax error of each changed file that has one, or may have."""
    reported: Result | None = None
    """The results that CI's own run left as JUnit XML."""
    notes: list[Checked | NotChecked] = field(default_factory=list)
    errors: list[Inconclusive] = field(default_factory=list)
    """What kept runs from being made, or from saying anything about the change."""

    @cached_property
    def fixed(self) -> list[Outcome]:
        return [test for suite in self.suites for test in suite.fixed]
