"""How do the suites that judge this change fare without it?"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from dietrich.judge.change.candidate import Candidate
from dietrich.judge.change.evidence import Evidence
from dietrich.judge.checks.suite import selection
from dietrich.model.verdict import Observation
from dietrich.suites import choice
from dietrich.suites.base import Base
from dietrich.suites.baseline import Baseline

QUICK_SUITE_SECONDS = 3.0
"""A suite that takes less is simply run, and the other jobs after it."""


@dataclass(frozen=True)
class OnBase:
    baselines: list[Baseline] | None = None
    """They are None if no suite is to run."""
    touched: list[Baseline] = field(default_factory=list)
    """Those in the change's part of the repository."""

    @property
    def is_slow(self) -> bool:
        return any(baseline.result.seconds >= QUICK_SUITE_SECONDS for baseline in self.touched)


def measure(candidate: Candidate, base: Base, earlier: Evidence) -> OnBase:
    if selection.is_exempt(candidate):
        return OnBase()
    baselines = selection.baselines(candidate, base)
    return OnBase(baselines, choice.touched(baselines, candidate.paths))


def findings(candidate: Candidate, on_base: OnBase) -> Iterator[Observation]:
    """The check of the whole suites compares their results with these."""
    return iter(())
