"""Runs the tests on mutants of the changed lines, for as long as the time allows."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from dietrich.base.errors import Inconclusive
from dietrich.git import Entry, trees
from dietrich.judge.change import changed_code
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.change.changed_code import ChangedFunction
from dietrich.judge.checks.proof.runs import TriedMutant
from dietrich.judge.checks.suite import selection
from dietrich.judge.checks.suite.runs import Suite
from dietrich.model.result import Result
from dietrich.runner.job import Job
from dietrich.runner.runner import Runner
from dietrich_adapters.ecosystems import registry
from dietrich_adapters.ecosystems.code import mutants
from dietrich_adapters.ecosystems.code.mutants import Mutant
from dietrich_adapters.ecosystems.code.statements import Statement
from dietrich_adapters.ecosystems.reports.results import Outcome, Selection

LEAST_SECONDS = 10.0
SHARE_OF_SUITE = 0.5
LONGEST_FIRST_BUILD = 120
MOST_MUTANTS = 20
INSTANT_SUITE_SECONDS = 1.0
"""Such a suite spends its time on starting, so choosing among its tests saves nothing."""


class _Planned(NamedTuple):
    function: ChangedFunction
    statement: Statement
    mutant: Mutant


def _planned(function: ChangedFunction, statements: list[Statement]) -> list[_Planned]:
    """Where no lines were recorded, all changed lines are tried."""
    by_line: dict[int, _Planned] = {}
    for lines, was_run, place in function.changed:
        if place is None or was_run is False:
            continue
        statement = statements[place]
        for mutant in mutants.of_statement(statement, set(lines)):
            by_line.setdefault(mutant.line, _Planned(function, statement, mutant))
    return list(by_line.values())


class Mutation:
    def __init__(self, runner: Runner, candidate: Candidate, suites: list[Suite]) -> None:
        self._runner = runner
        self._candidate = candidate
        self._suites = suites
        suite_seconds = sum(suite.after.seconds for suite in suites)
        self._deadline = time.monotonic() + max(LEAST_SECONDS, SHARE_OF_SUITE * suite_seconds)
        self._durations: dict[tuple[str, frozenset[str]], float | None] = {}
        """How long each selection of tests takes without a mutant. None says that it does not pass by itself."""

    def try_mutants(self, functions: list[ChangedFunction]) -> list[TriedMutant]:
        """Return every mutant, also those for which no time was left. Only the first functions get any."""
        statements_of = lru_cache(1)(partial(changed_code.statements_of, self._candidate))
        parsed = (function for function in functions if function.is_parsed)
        with_mutants = filter(None, (_planned(function, statements_of(function.path)) for function in parsed))
        per_function = islice(with_mutants, MOST_MUTANTS + 1)  # One more shows that some were left out.
        # Each function gets its first mutant before any gets its second.
        in_turn = filter(None, chain.from_iterable(zip_longest(*per_function)))
        tried = []
        # In another checkout, a missing package or a first build could seem to catch a mutant.
        with self._runner.pool.always_the_same():
            for count, planned in enumerate(in_turn):
                is_caught = self._is_caught(planned) if count < MOST_MUTANTS else None
                tried.append(TriedMutant(planned.function, planned.mutant, is_caught))
        return tried

    def _is_caught(self, planned: _Planned) -> bool | None:
        """Return None if the mutant cannot be built, or if the tests that might catch it do not fit into the time."""
        suites = selection.suites_for(planned.function.path, self._suites)
        if not suites or self._seconds_left <= 0 or not mutants.parses(planned.mutant, planned.statement.source):
            return None
        answers = []
        for suite in suites:
            answers.append(self._is_caught_by(suite, planned))
            if answers[-1]:
                return True
        return None if None in answers else False

    @property
    def _seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def _is_caught_by(self, suite: Suite, planned: _Planned) -> bool | None:
        tests, are_all = self._tests_for(suite, planned)
        seconds = self._duration(suite, tests)
        if seconds is None or seconds > self._seconds_left:
            return None
        patience = 3 * seconds + 3
        limit = min(patience, self._seconds_left)
        label = f"with a mistake in {planned.function.path}:{planned.mutant.line}"
        if not (result := self._run(suite.job.on(self._tree_with(planned)), tests, limit, label)):
            return None
        if result.timed_out:  # A mutant may well make a loop endless.
            return True if limit == patience else None
        is_caught = _is_worse(result, suite.after)
        return is_caught if is_caught or are_all else None

    def _tests_for(self, suite: Suite, planned: _Planned) -> tuple[list[Outcome], bool]:
        """Return the tests to run, or none for the whole suite, and whether no other test could catch the mutant."""
        whole = suite.after
        if whole.seconds < INSTANT_SUITE_SECONDS or not whole.can_select:
            return [], True
        passed = suite.passed
        record = whole.lines.get(planned.function.path)
        reaching = [record.run[line] for line in planned.statement.lines if line in record.run] if record else []
        if all(reaching) and (tests := [test for test in passed if any(test.id in ids for ids in reaching)]):
            return tests, True
        if whole.seconds * 3 < LEAST_SECONDS:
            return [], True
        likeliest = [test for test in passed if test.file in self._candidate.paths or test.id not in suite.before.tests]
        likeliest += [test for test in passed if test.id in suite.before.failures]
        return likeliest, not likeliest

    def _duration(self, suite: Suite, tests: list[Outcome]) -> float | None:
        """A test that fails apart from the others, or without the user's services, would seem to catch every mutant."""
        names = frozenset(test.id for test in tests or suite.passed)
        for (command, known), seconds in self._durations.items():
            if command == suite.job.command and (names == known or (seconds and names <= known)):
                return seconds
        if self._seconds_left <= 0:
            return None
        label = "to see whether the tests for a mistake pass by themselves"
        limit = self._seconds_left / 2
        result = self._run(suite.job, tests, limit, label)
        if result and result.timed_out and suite.after.seconds < limit and not self._durations:
            # The whole suite was quicker, so a compiler is filling the sandbox's cache. That is needed only once.
            began = time.monotonic()
            self._run(suite.job, tests, LONGEST_FIRST_BUILD, label)
            self._deadline += time.monotonic() - began + limit
            result = self._run(suite.job, tests, limit, label)
        passes = result and not result.is_cut_short and names <= {test.id for test in result.passed}
        self._durations[suite.job.command, names] = result.seconds if result and passes else None
        return self._durations[suite.job.command, names]

    def _run(self, job: Job, tests: list[Outcome], seconds: float, label: str) -> Result | None:
        """A mutant always runs in the sandbox. Return None if that cannot be done."""
        chosen = Selection.of(tests) if tests else None
        only = replace(chosen, one_failure_is_enough=True) if chosen else None
        with suppress(Inconclusive):
            confinement = self._runner.origin.sandboxed().for_mutants(is_sound=job.tree == self._candidate.new.tree)
            job = replace(job, only=only, timeout=seconds, confinement=confinement, may_fail=True, purpose=label)
            return self._runner.run(job)
        return None

    def _tree_with(self, planned: _Planned) -> str:
        files = self._candidate.new
        path = planned.function.path
        content = planned.mutant.applied_to(files.contents([path])[path])
        return trees.edit(files.repo, files.tree, {path: Entry(files.paths[path].mode, files.repo.store(content))})


def _is_worse(mutated: Result, sound: Result) -> bool | None:
    """Return None if no test has judged the mutant, as when a compiler or a linter refuses it."""
    if any(test.status == "failed" and not sound.fails_alike(test) for test in mutated.failures.values()):
        return True
    if registry.diagnose(mutated.all_output, "broken-code") and not mutated.clean:
        return None
    if not sound.runners:
        return bool(mutated.code) if sound.clean else None
    if mutated.fault or mutated.failures.keys() - sound.failures.keys():  # It crashed the runner, or an import.
        return True
    return False if mutated.ran_tests else None
