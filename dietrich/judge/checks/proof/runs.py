"""What the tests show about the change itself."""

from dataclasses import dataclass, field
from typing import NamedTuple

from dietrich.judge.change.changed_code import ChangedFunction
from dietrich.judge.checks.suite.runs import Suite
from dietrich.model.result import Result
from dietrich.runner.job import Job
from dietrich_adapters.ecosystems.code.mutants import Mutant
from dietrich_adapters.ecosystems.reports.results import Outcome


class NewTests(NamedTuple):
    suite: Suite
    tests: list[Outcome]
    """The new and edited tests, which pass on the candidate."""
    job: Job | None = None
    on_old_source: Result | None = None
    """Both are None if the change brings no test."""


class TriedMutant(NamedTuple):
    function: ChangedFunction
    mutant: Mutant
    is_caught: bool | None
    """None says that no test has judged it."""


@dataclass(frozen=True)
class ProofRuns:
    new_tests: list[NewTests] = field(default_factory=list)
    """One for each suite, if the change has source beside that suite's tests."""
    changed_code: list[ChangedFunction] | None = None
    """It is None after a failure, and with `--proof off`."""
    mutants: list[TriedMutant] | None = None
    is_switched_off: bool = False
