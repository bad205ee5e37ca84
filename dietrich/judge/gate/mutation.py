"""Runs the tests on mutants of the changed lines, for as long as the time allows."""

import time
from collections import defaultdict
from typing import NamedTuple

from dietrich.git import Entry, trees
from dietrich.judge.gate import suite_coverage
from dietrich.judge.gate.candidate import Candidate
from dietrich.judge.gate.changed_code import ChangedFunction
from dietrich.judge.gate.runs import Suite, TriedMutant
from dietrich.model.result import Result
from dietrich.runner.runner import Workspace
from dietrich_adapters.ecosystems import registry
from dietrich_adapters.ecosystems.code import mutants
from dietrich_adapters.ecosystems.code.mutants import Mutant
from dietrich_adapters.ecosystems.code.statements import Statement
from dietrich_adapters.ecosystems.reports.results import Outcome, Selection

LEAST_SECONDS = 10.0
SHARE_OF_SUITE = 0.5
MOST_MUTANTS = 20
INSTANT_SUITE_SECONDS = 1.0
"""Such a suite spends its time on starting, so choosing among its tests saves nothing."""


class _Planned(NamedTuple):
    function: ChangedFunction
    statement: Statement
    mutant: Mutant

    @property
    def key(self) -> tuple[str, Mutant]:
        return self.function.path, self.mutant


def _planned(function: ChangedFunction, may_destroy: bool) -> list[_Planned]:
    """Where no lines were recorded, all changed lines are tried."""
    by_line: dict[int, _Planned] = {}
    for lines, was_run, statement in function.changed:
        if not statement or was_run is False:
            continue
        if may_destroy or not mutants.DESTRUCTIVE.search(statement.source.text(statement.function or statement.node)):
            for mutant in mutants.of_statement(statement, set(lines)):
                by_line.setdefault(mutant.line, _Planned(function, statement, mutant))
    return list(by_line.values())


class Mutation:
    """It may be asked twice: with the likeliest tests, and with the whole suites. No test then meets a mutant twice."""

    def __init__(self, workspace: Workspace, candidate: Candidate) -> None:
        self._workspace = workspace
        self._candidate = candidate
        self._seconds_spent = 0.0
        self._deadline = 0.0
        self._durations: dict[tuple[str, frozenset[str]], float | None] = {}
        """How long each selection of tests takes without a mutant. None says that it does not pass by itself."""
        self._caught: set[tuple[str, Mutant]] = set()
        self._survived: dict[tuple[str, Mutant], set[Outcome]] = defaultdict(set)
        """The tests that each mutant has passed."""

    def try_mutants(self, functions: list[ChangedFunction], suites: list[Suite]) -> list[TriedMutant]:
        """Return every mutant, also those for which no time was left."""
        started = time.monotonic()
        suite_seconds = sum(one.after.seconds if one.is_whole else one.before.seconds for one in suites)
        self._deadline = started + max(LEAST_SECONDS, SHARE_OF_SUITE * suite_seconds) - self._seconds_spent
        for part in (one.after for one in suites if not one.is_whole):
            self._durations[part.command, frozenset(part.tests)] = part.seconds
        per_function = [_planned(function, may_destroy=self._candidate.settings.sandbox) for function in functions]
        # Each function gets its first mutant before any gets its second.
        in_turn = sorted(
            ((place, one) for group in per_function for place, one in enumerate(group)), key=lambda pair: pair[0]
        )
        tried = []
        for count, (_, planned) in enumerate(in_turn):
            covering = suite_coverage.suites_for(planned.function.path, suites)
            is_caught = self._is_caught(planned, covering) if covering and count < MOST_MUTANTS else None
            tried.append(TriedMutant(planned.function, planned.mutant, is_caught))
        self._seconds_spent += time.monotonic() - started
        return tried

    def _is_caught(self, planned: _Planned, suites: list[Suite]) -> bool | None:
        """Return None if the mutant cannot be built, or if the tests that might catch it do not fit into the time."""
        if planned.key in self._caught:
            return True
        is_hopeless = self._seconds_left <= 0 and not self._survived[planned.key]
        if is_hopeless or not mutants.parses(planned.mutant, planned.statement.source):
            return None
        answers = []
        for suite in suites:
            answers.append(self._is_caught_by(suite, planned))
            if answers[-1]:
                self._caught.add(planned.key)
                return True
        return None if None in answers else False

    @property
    def _seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def _is_caught_by(self, suite: Suite, planned: _Planned) -> bool | None:
        whole = suite.after
        tests, are_all = self._tests_for(suite, planned)
        survived = self._survived[planned.key]
        if tests and not (tests := [test for test in tests if test not in survived]):
            return False if are_all else None
        seconds = self._duration(whole, tests) if tests else whole.seconds
        if seconds is None or seconds > self._seconds_left:
            return None
        patience = 3 * seconds + 3
        limit = min(patience, self._seconds_left)
        label = f"with a mistake in {planned.function.path}:{planned.mutant.line}"
        result = self._run(self._tree_with(planned), whole.command, tests, limit, label)
        if result.timed_out:  # A mutant may well make a loop endless.
            return True if limit == patience else None
        if (is_caught := _is_worse(result, whole)) is False:
            survived.update(tests)
        return is_caught if is_caught or are_all else None

    def _tests_for(self, suite: Suite, planned: _Planned) -> tuple[list[Outcome], bool]:
        """Return the tests to run, or none for the whole suite, and whether no other test could catch the mutant."""
        whole = suite.after
        can_select = whole.runners and all(registry.of_runners([one]).runners.get(one) for one in whole.runners)
        if suite.is_whole and (whole.seconds < INSTANT_SUITE_SECONDS or not can_select):
            return [], True
        passed = [test for test in whole.tests.values() if test.status == "passed" and test.id not in suite.flaky]
        record = whole.lines.get(planned.function.path)
        reaching = [record.run[line] for line in planned.statement.lines if line in record.run] if record else []
        if reaching and all(reaching) and (tests := [one for one in passed if any(one.id in ids for ids in reaching)]):
            return tests, True
        if not suite.is_whole:
            return passed, True
        if whole.seconds * 3 < LEAST_SECONDS:
            return [], True
        likeliest = [one for one in passed if one.file in self._candidate.paths or one.id not in suite.before.tests]
        likeliest += [one for one in passed if one.id in suite.before.failures]
        return likeliest, not likeliest

    def _duration(self, whole: Result, tests: list[Outcome]) -> float | None:
        """A test that fails when it runs apart from the others would seem to catch every mutant."""
        names = frozenset(test.id for test in tests)
        known = [
            seconds for (command, ids), seconds in self._durations.items() if command == whole.command and names <= ids
        ]
        if not known and self._seconds_left > 0:
            label = "to see whether the tests for a mistake pass by themselves"
            result = self._run(self._candidate.new.tree, whole.command, tests, self._seconds_left / 2, label)
            passes = all(name in result.tests and not result.tests[name].bad for name in names)
            known = [result.seconds if passes and not result.timed_out else None]
            self._durations[whole.command, names] = known[0]
        return known[0] if known else None

    def _run(self, tree: str, command: str, tests: list[Outcome], seconds: float, label: str) -> Result:
        return self._workspace.try_out(tree, command, Selection.of(tests) if tests else None, seconds, label)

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
