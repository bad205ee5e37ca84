"""Runs first the tests that are likeliest to fail, so that red comes quickly. Green still takes the whole suite."""

import json
from dataclasses import replace

from dietrich import paths
from dietrich.workspace import Result, Workspace
from dietrich.workspace.result import essence
from dietrich_adapters.runners.report import Outcome, Selection

QUICK = 3.0
"""Seconds. A suite that takes less is simply run."""
SHARE = 0.1
_KEY = "last failures"


def remember(workspace: Workspace, result: Result) -> None:
    workspace.cache.put(_KEY, json.dumps(list(result.failures)[:200]))


def early_failure(workspace: Workspace, base: str, before: Result, tree: str, changed: list[str]) -> Result | None:
    """A failure that comes twice, and that the same tests do not show on the base."""
    selective = set(before.runners) <= {"pytest", "unittest", "jest", "vitest", "go"}
    if before.seconds < QUICK or not selective or not (likely := _likely(workspace, before, changed)):
        return None
    part = workspace.run(tree, before.command, Selection.of(likely))
    if not (failed := [before.tests[name] for name in _unlike(part, before) if name in before.tests]):
        return None
    again, there = (workspace.run(side, before.command, Selection.of(failed)) for side in (tree, base))
    sure = [name for name in _unlike(again, there) if name in part.failures and name in there.tests]
    if not sure or part.timed_out or part.fault:
        return None
    return replace(part, tests={name: test for name, test in part.tests.items() if name in sure or not test.bad})


def _unlike(result: Result, other: Result) -> list[str]:
    old = {name: essence(test.message) for name, test in other.failures.items()}
    return [name for name, test in result.failures.items() if old.get(name) != essence(test.message)]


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
