"""Runs first the tests that are likeliest to fail, so that red comes quickly. Green still takes the whole suite."""

import json
from typing import NamedTuple

from dietrich.base import paths
from dietrich.model.result import normalize_failure
from dietrich.workspace import Result, Workspace
from dietrich_adapters.runners.report import Outcome, Selection

QUICK = 3.0
"""Seconds. A suite that takes less is simply run."""
SHARE = 0.1
_KEY = "last failures"


def remember(workspace: Workspace, result: Result) -> None:
    workspace.cache.put(_KEY, json.dumps(list(result.failures)[:200]))


class Early(NamedTuple):
    part: Result
    sure: str
    """The failure in it that came twice, and that the same selection does not show on the base."""


def early_failure(workspace: Workspace, base: str, before: Result, tree: str, changed: list[str]) -> Early | None:
    selective = set(before.runners) <= {"pytest", "unittest", "jest", "vitest", "go"}
    if before.seconds < QUICK or not selective or not (likely := _likely(workspace, before, changed)):
        return None
    part = workspace.run(tree, before.command, Selection.of(likely))
    failed = [name for name in _unlike(part, before) if name in before.tests]
    if not failed or part.timed_out or part.fault:
        return None
    sure = failed[0]
    alone = Selection.of([before.tests[failed[0]]])  # one is enough, and the quickest
    if sure not in (again := workspace.run(tree, before.command, alone)).failures:
        return None
    there = workspace.run(base, before.command, alone)
    return Early(part, sure) if sure in there.tests and sure in _unlike(again, there) else None


def _unlike(result: Result, other: Result) -> list[str]:
    old = {name: normalize_failure(test.message) for name, test in other.failures.items()}
    return [name for name, test in result.failures.items() if old.get(name) != normalize_failure(test.message)]


def _likely(workspace: Workspace, before: Result, changed: list[str]) -> list[Outcome]:
    """Those that failed last, then those in a changed file or named after one, up to a share of the suite."""
    last = {*json.loads(workspace.cache.get(_KEY) or "[]"), *before.failures}
    touched = {_subject(path) for path in changed} | {
        f"/{path.rpartition('/')[0]}" for path in changed if path.endswith(".go")
    }
    ran = [test for test in before.tests.values() if test.ran]
    packages = tuple(name for name in touched if name.startswith("/"))
    near = [
        one
        for one in ran
        if one.id not in last and (_subject(one.file) in touched or one.id.partition("::")[0].endswith(packages))
    ]
    return [*(test for test in ran if test.id in last), *near][: int(len(ran) * SHARE)]


def _subject(path: str) -> str:
    """`price` for price.py, test_price.py and price.test.js."""
    return paths.name(path).partition(".")[0].removeprefix("test_").removesuffix("_test") or "-"
