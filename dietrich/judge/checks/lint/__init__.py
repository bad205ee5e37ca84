"""Do the named checks pass, and have the project's linters and type checkers no new complaint?"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from dietrich.judge.change.candidate import Candidate
from dietrich.judge.change.evidence import Evidence
from dietrich.judge.checks.lint import linting, named_checks, new_complaints
from dietrich.judge.checks.lint.linting import Lint
from dietrich.judge.checks.lint.named_checks import NamedCheck
from dietrich.judge.checks.suite.runs import Suites
from dietrich.model.verdict import Finding, Observation
from dietrich.suites.base import Base


@dataclass(frozen=True)
class Lints:
    named: list[NamedCheck] = field(default_factory=list)
    found: list[Lint] = field(default_factory=list)
    """The runs of the linters and type checkers that the survey found."""


def measure(candidate: Candidate, base: Base, earlier: Evidence) -> Lints:
    """The named checks run after a red too, so that an agent hears of all their failures in one round."""
    suites = earlier.of(Suites)
    if suites.errors or (suites.has_failed and not suites.ran):
        return Lints()
    named = named_checks.run(candidate, base.runner, suites)
    observations = named_checks.check(candidate, named)
    if earlier.has("red") or any(isinstance(found, Finding) and found.status == "red" for found in observations):
        return Lints(named)
    return Lints(named, list(linting.run(candidate, base, suites.carried)))


def findings(candidate: Candidate, lints: Lints) -> Iterator[Observation]:
    yield from named_checks.check(candidate, lints.named)
    yield from new_complaints.check(candidate, lints.found)
