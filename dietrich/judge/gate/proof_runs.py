"""Finds out which changed lines the tests run, and which mutants they catch."""

from dataclasses import replace

from dietrich.judge.gate import changed_code, likeliest, suite_coverage
from dietrich.judge.gate.candidate import Candidate
from dietrich.judge.gate.mutation import Mutation
from dietrich.judge.gate.runs import Suite, TestRuns
from dietrich.runner.runner import Workspace


class ProofMeasurement:
    def __init__(self, workspace: Workspace, candidate: Candidate) -> None:
        self._workspace = workspace
        self._candidate = candidate
        self._mutation = Mutation(workspace, candidate)

    @property
    def wants_mutants(self) -> bool:
        proof = self._candidate.settings.proof
        return proof == "strict" or (proof == "normal" and self._candidate.is_of_a_run)

    def added_to(self, runs: TestRuns, suites: list[Suite]) -> TestRuns:
        """Return the runs with the proof that these suites give."""
        if self._candidate.settings.proof == "off":
            return runs
        functions = changed_code.find(self._candidate, suite_coverage.recorded_lines(suites))
        for suite in suites:
            likeliest.remember_reaching_tests(self._workspace, suite.after, functions)
        runs = replace(runs, changed_code=functions)
        if self.wants_mutants and all(check.after.clean for check in runs.checks):
            return replace(runs, mutants=self._mutation.try_mutants(functions, suites))
        return runs


def leaves_no_gap(runs: TestRuns) -> bool:
    """Tell whether every changed line has run and no mutant has survived, so that further tests could add nothing."""
    if runs.changed_code is None:
        return False
    have_run = all(part.was_run for function in runs.changed_code for part in function.changed)
    return have_run and not any(one.is_caught is False for one in runs.mutants or [])
