"""Runs the tests that are likeliest to fail first, so that red comes quickly. Green still takes the whole suite."""

from typing import NamedTuple

from dietrich.judge.gate import likeliest, recording
from dietrich.judge.gate.candidate import Candidate
from dietrich.model.result import Result
from dietrich.runner.runner import Workspace
from dietrich_adapters.ecosystems import registry
from dietrich_adapters.ecosystems.reports.results import Selection

QUICK_SUITE_SECONDS = 3.0
"""A suite that takes less is simply run."""


class FirstTests(NamedTuple):
    result: Result
    have_passed: bool = False
    """Nothing in their result would make the change red."""
    confirmed: str = ""
    """The test that failed twice on the candidate, and does not fail like that on the base."""


def run(workspace: Workspace, candidate: Candidate, before: Result) -> FirstTests | None:
    """Return None where the whole suite is to be run at once."""
    can_select = all(registry.of_runners([runner]).runners.get(runner) for runner in before.runners)
    if before.seconds < QUICK_SUITE_SECONDS or not before.ran_tests or not can_select:
        return None
    if not (selection := likeliest.selection(workspace, candidate, before)):
        return None
    result = workspace.run_recorded(candidate.new.tree, before.command, selection, recording.changed_lines(candidate))
    if result.timed_out or result.fault or not result.tests:
        return None
    new = [name for name, test in result.failures.items() if not before.fails_alike(test)]
    # A new test may need the tests before it, and only for an old one can the base show that it does not.
    if name := next((name for name in new if name in before.tests), ""):  # One confirmed failure is enough.
        return FirstTests(result, confirmed=name) if _fails_again(workspace, candidate, before, name) else None
    is_unfixed = any(map(candidate.contract.targets, result.failures))
    return FirstTests(result, have_passed=result.count("passed") > 0 and not new and not is_unfixed)


def _fails_again(workspace: Workspace, candidate: Candidate, before: Result, name: str) -> bool:
    """Tell whether the test fails alone too, and does not fail in the same way on the base."""
    alone = Selection.of([before.tests[name]])
    if not (failure := workspace.run(candidate.new.tree, before.command, alone).failures.get(name)):
        return False
    on_base = workspace.run(candidate.old.tree, before.command, alone)
    return name in on_base.tests and not on_base.fails_alike(failure)
