"""Chooses the tests that are likeliest to notice a change, and remembers what helps to choose them next time."""

import json
import posixpath
import re
from itertools import islice

from dietrich.judge.change import changed_code
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.change.changed_code import ChangedFunction
from dietrich.model.result import Result
from dietrich.runner.cache import Cache
from dietrich.suites.baseline import Baseline
from dietrich_adapters.ecosystems import paths, registry
from dietrich_adapters.ecosystems.files import name_of
from dietrich_adapters.ecosystems.reports.results import Outcome, Selection
from dietrich_adapters.hashing import digest

SHARE_OF_SUITE = 0.1
MOST_NEW_TESTS = 100
MOST_FUNCTIONS = 50
MOST_FAILURES = 200
MOST_TESTS_OF_A_FUNCTION = 20
SHORTEST_NAME = 4
"""A shorter name of a function occurs in the names of too many tests."""


def remember_failures(cache: Cache, result: Result) -> None:
    cache.put(_key_of_failures(result), json.dumps(list(result.failures)[:MOST_FAILURES]))


def remember_reaching_tests(cache: Cache, result: Result, functions: list[ChangedFunction]) -> None:
    """Note which tests ran each changed function, according to the recorded lines."""
    for function in functions[:MOST_FUNCTIONS]:
        run = result.lines[function.path].run if function.path in result.lines else {}
        by_line = [sorted(run.get(line, ())) for part in function.changed for line in part.lines]
        # A line that few tests reach is the hardest one to find a test for.
        if tests := list(dict.fromkeys(test for tests in sorted(by_line, key=len) for test in tests)):
            cache.put(_key_of_function(result, function), json.dumps(tests[:MOST_TESTS_OF_A_FUNCTION]))


def selection(cache: Cache, candidate: Candidate, baseline: Baseline) -> Selection | None:
    """Select the new tests, and a share of the old ones. Return None if nothing points to any test."""
    before = baseline.result
    functions = list(islice(changed_code.find(candidate, []), MOST_FUNCTIONS))
    tests = {name: test for name, test in before.tests.items() if test.ran}
    keys = [_key_of_failures(before), *(_key_of_function(before, function) for function in functions)]
    remembered = [name for key in keys for name in json.loads(cache.get(key) or "[]")]
    average = before.seconds / len(tests)
    ranked = [
        *(tests[name] for name in [*before.failures, *remembered] if name in tests),
        *_named_after(functions, list(tests.values())),
        # Being near the change is too little reason to run a slow test twice.
        *(test for test in _near(candidate, baseline, list(tests.values())) if test.seconds <= average),
    ]
    share = int(len(tests) * SHARE_OF_SUITE)
    old = {test.id: test.file for test in list(dict.fromkeys(ranked))[:share]}
    files = _changed_test_files(candidate, before)
    known = [test.id for test in before.tests.values() if test.file in files]
    return Selection(old, files, known, MOST_NEW_TESTS) if old or files else None


def _key_of_failures(result: Result) -> str:
    return digest("last failures", result.command)


def _key_of_function(result: Result, function: ChangedFunction) -> str:
    return digest("reaching tests", 1, result.command, function.path, function.name)


def _named_after(functions: list[ChangedFunction], tests: list[Outcome]) -> list[Outcome]:
    """Both test_net_price and NetPriceTests are named after net_price()."""
    names = {name for function in functions if len(name := _letters(function.name)) >= SHORTEST_NAME}
    own_names = {test: _letters(test.id.removeprefix(test.file)) for test in tests} if names else {}
    return [test for test, own in own_names.items() if any(name in own for name in names)]


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _near(candidate: Candidate, baseline: Baseline, tests: list[Outcome]) -> list[Outcome]:
    """Return the tests in the package of a changed file, or else those in files with a similar name."""
    ecosystem = registry.of_runners(baseline.result.runners)
    own = [path for path in candidate.paths if registry.of_source(path) is ecosystem]
    folder = baseline.job.folder
    near = ecosystem.tests_in_packages([posixpath.relpath(path, folder or ".") for path in own], tests)
    if near is not None:
        return near
    subjects = set(map(_subject, candidate.paths))
    return [test for test in tests if test.file and _subject(test.file) in subjects]


def _subject(path: str) -> str:
    """Return `price` for each of price.py, test_price.py and price.test.js."""
    return name_of(path).partition(".")[0].removeprefix("test_").removesuffix("_test")


def _changed_test_files(candidate: Candidate, before: Result) -> list[str]:
    """New tests have no ids yet, so they can only be selected through their files."""
    ecosystem = registry.of_runners(before.runners)
    changed = [change.path for change in candidate.changes if change.new and paths.is_test_code(change.path)]
    return [path for path in changed if ecosystem.selects_files and registry.of_source(path) is ecosystem]
