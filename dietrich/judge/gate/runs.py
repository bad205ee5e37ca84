"""The results of all test runs for one change. `measure.py` makes them, and the rules read them."""

from dataclasses import dataclass, field
from typing import NamedTuple

from dietrich.base.errors import Inconclusive
from dietrich.judge.gate.harness import Harness
from dietrich.model.result import Result
from dietrich.model.verdict import Checked, NotChecked
from dietrich.workspace.baseline import Baseline
from dietrich_adapters.ecosystems.results import Outcome


class Suite(NamedTuple):
    baseline: Baseline
    after: Result
    """The run on the candidate. Flaky tests count as passed in it."""

    @property
    def before(self) -> Result:
        return self.baseline.result


class NewTests(NamedTuple):
    tests: list[Outcome]
    """The new and edited tests, which pass on the candidate."""
    on_old_source: Result


class Check(NamedTuple):
    after: Result
    before: Result | None = None
    """The run on the base, which is made only if the check fails on the candidate."""


@dataclass(frozen=True)
class TestRuns:
    """Each field keeps its default if that run was not made."""

    suite: Suite | None = None
    harness: Harness = field(default_factory=Harness)
    old_tests: Result | None = None
    """The base's tests, run on the candidate's source."""
    new_tests: NewTests | None = None
    flaky: frozenset[str] = frozenset()
    checks: list[Check] = field(default_factory=list)
    reported: Result | None = None
    """The results that CI's own run left as JUnit XML."""
    notes: list[Checked | NotChecked] = field(default_factory=list)
    error: Inconclusive | None = None
    """What kept the remaining runs from being made."""
