"""Runs the tests that are likeliest to fail first, so that red comes quickly. Green still takes the whole suite."""

import json
import posixpath
from typing import NamedTuple

from dietrich.judge.gate.candidate import Candidate
from dietrich.model.result import Result
from dietrich.workspace import Workspace
from dietrich_adapters.ecosystems import registry
from dietrich_adapters.ecosystems.files import name_of
from dietrich_adapters.ecosystems.results import Outcome, Selection
from dietrich_adapters.ecosystems.shell_lines import folder_of
from dietrich_adapters.hashing import digest

QUICK_SUITE_SECONDS = 3.0
"""A suite that takes less is simply run."""
SHARE_OF_SUITE = 0.1
_CACHE_KEY = "last failures"


class EarlyFailure(NamedTuple):
    result: Result
    confirmed: str
    """The test that failed twice on the candidate, and does not fail like that on the base."""


def remember_failures(workspace: Workspace, result: Result) -> None:
    workspace.cache.put(digest(_CACHE_KEY, result.command), json.dumps(list(result.failures)[:200]))


def early_failure(workspace: Workspace, candidate: Candidate, before: Result) -> EarlyFailure | None:
    can_select = all(registry.of_runners([runner]).runners.get(runner) for runner in before.runners)
    if (
        before.seconds < QUICK_SUITE_SECONDS
        or not can_select
        or not (tests := _likeliest(workspace, candidate, before))
    ):
        return None
    result = workspace.run(candidate.new.tree, before.command, Selection.of(tests))
    new = [name for name, test in result.failures.items() if name in before.tests and not before.fails_alike(test)]
    if not new or result.timed_out or result.fault:
        return None
    name = new[0]  # One confirmed failure is enough.
    alone = Selection.of([before.tests[name]])
    if not (failure := workspace.run(candidate.new.tree, before.command, alone).failures.get(name)):
        return None
    on_base = workspace.run(candidate.old.tree, before.command, alone)
    return EarlyFailure(result, name) if name in on_base.tests and not on_base.fails_alike(failure) else None


def _likeliest(workspace: Workspace, candidate: Candidate, before: Result) -> list[Outcome]:
    """Return the tests that failed last, then those near a changed file, up to a share of the suite."""
    failed_last = {*json.loads(workspace.cache.get(digest(_CACHE_KEY, before.command)) or "[]"), *before.failures}
    tests = [test for test in before.tests.values() if test.ran]
    ecosystem = registry.of_runners(before.runners)
    own = [path for path in candidate.paths if registry.of_source(path) is ecosystem]
    folder = folder_of(before.command, candidate.folder)
    near = ecosystem.tests_in_packages([posixpath.relpath(path, folder or ".") for path in own], tests)
    if near is None:
        subjects = set(map(_subject, candidate.paths))
        near = [test for test in tests if test.file and _subject(test.file) in subjects]
    ordered = dict.fromkeys([*(test for test in tests if test.id in failed_last), *near])
    return list(ordered)[: int(len(tests) * SHARE_OF_SUITE)]


def _subject(path: str) -> str:
    """Return `price` for each of price.py, test_price.py and price.test.js."""
    return name_of(path).partition(".")[0].removeprefix("test_").removesuffix("_test")
