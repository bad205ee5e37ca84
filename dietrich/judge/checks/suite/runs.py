"""The results of the suites on the candidate."""

from dataclasses import dataclass, field
from functools import cached_property

from dietrich.base.errors import Inconclusive
from dietrich.model.result import Result
from dietrich.model.verdict import Observation
from dietrich.runner.job import Job, carried_by
from dietrich.suites.baseline import Baseline
from dietrich_adapters.ecosystems.reports.results import Outcome


@dataclass(frozen=True)
class Suite:
    baseline: Baseline
    job: Job
    """It runs the whole suite on the candidate, and records nothing."""
    after: Result
    """The result on the candidate. Flaky tests count as passed in it."""
    flaky: frozenset[str] = frozenset()
    varying: frozenset[str] = frozenset()
    """The old failures whose messages differ from run to run."""
    is_touched: bool = True
    """The change is in this suite's part of the repository. Elsewhere, what failed before does not hold it up."""

    @property
    def before(self) -> Result:
        return self.baseline.result

    @property
    def passed(self) -> list[Outcome]:
        """The tests that pass on the candidate, without the flaky ones."""
        return [test for test in self.after.passed if test.id not in self.flaky]

    @property
    def broken(self) -> list[Outcome]:
        """The tests that passed on the base and fail on the candidate."""
        return [self.after.failures[test.id] for test in self.before.passed if test.id in self.after.failures]

    @cached_property
    def fixed(self) -> list[Outcome]:
        """The base's failures that are gone. Where the runner names no tests, the command stands for them."""
        if not self.before.clean and not self.before.failures and self.after.clean:
            return [Outcome("", "failed")]
        still_bad = {*self.after.failures, *self.flaky}
        gone = [test for test in self.before.failures.values() if test.id not in still_bad]
        if any(test.status == "error" for test in gone):  # The tests of a file that did not load had no names yet.
            gone += [test for test in self.after.passed if test.id not in self.before.tests]
        return gone


@dataclass
class Suites:
    ran: list[Suite] = field(default_factory=list)
    deleted: list[Baseline] = field(default_factory=list)
    """The suites whose folders the change removes."""
    not_built: list[str] = field(default_factory=list)
    """The changed native files that no suite notices, even if they cannot be compiled."""
    generated: dict[str, list[str]] = field(default_factory=dict)
    """The files that were carried from the user's own build, each with the changed files that it was made from."""
    reported: Result | None = None
    """The results that CI's own run left as JUnit XML."""
    notes: list[Observation] = field(default_factory=list)
    errors: list[Inconclusive] = field(default_factory=list)
    """What kept suites from running, or from saying anything about the change."""
    has_failed: bool = False
    """A suite is red or inconclusive, so that further runs of the tests could show nothing."""

    @property
    def fixed(self) -> list[Outcome]:
        return [test for suite in self.ran for test in suite.fixed]

    @property
    def carried(self) -> tuple[str, ...]:
        """Globs for the files of the user's build that the suites needed."""
        return carried_by(suite.job for suite in self.ran)
