"""One folder for each question that the gate asks, with its test runs, its result type and its rules."""

from collections.abc import Iterator
from typing import Protocol

from dietrich.judge.change.candidate import Candidate
from dietrich.judge.change.evidence import Evidence, Measured
from dietrich.model.verdict import Observation
from dietrich.suites.base import Base


class Check(Protocol[Measured]):
    """A module with these two functions is a check."""

    def measure(self, candidate: Candidate, base: Base, earlier: Evidence) -> Measured:
        """Only this starts the project's code, and only through `base.runner`."""

    def findings(self, candidate: Candidate, measured: Measured) -> Iterator[Observation]:
        """This runs nothing."""
