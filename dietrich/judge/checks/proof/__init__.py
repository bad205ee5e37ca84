"""Do the tests prove the change? New tests should fail without it, and notice each mistake in its lines."""

from collections.abc import Iterator
from dataclasses import replace

from dietrich.judge.change import changed_code
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.change.evidence import Evidence
from dietrich.judge.checks.old_tests import OldTests
from dietrich.judge.checks.proof import gaps, new_tests
from dietrich.judge.checks.proof.mutation import Mutation
from dietrich.judge.checks.proof.runs import ProofRuns
from dietrich.judge.checks.suite import likeliest, selection
from dietrich.judge.checks.suite.runs import Suites
from dietrich.model.verdict import NotChecked, Observation
from dietrich.suites.base import Base


def measure(candidate: Candidate, base: Base, earlier: Evidence) -> ProofRuns:
    """These runs are worth their time only if nothing else is wrong. A merge has no change of its own to prove."""
    suites = earlier.of(Suites)
    if earlier.has("red") or suites.has_failed or not suites.ran or candidate.contract.published:
        return ProofRuns()
    comparisons = earlier.of(OldTests).comparisons
    with_source = [comparison for comparison in comparisons if comparison.harness.leaves_source(candidate.paths)]
    started = [new_tests.start(candidate, base.runner, comparison) for comparison in with_source]
    runs = _of_changed_code(candidate, base, suites)
    return replace(runs, new_tests=[new_tests.finish(base.runner, new) for new in started])


def _of_changed_code(candidate: Candidate, base: Base, suites: Suites) -> ProofRuns:
    level = candidate.settings.proof
    tested = [suite for suite in suites.ran if not suite.after.found_no_tests]
    if level == "off" or not tested:
        return ProofRuns(is_switched_off=level == "off")
    functions = list(changed_code.find(candidate, selection.recorded_lines(tested)))
    for suite in tested:
        likeliest.remember_reaching_tests(base.runner.cache, suite.after, functions)
    if level == "strict" or candidate.is_of_a_run:
        return ProofRuns(
            changed_code=functions, mutants=Mutation(base.runner, candidate, tested).try_mutants(functions)
        )
    return ProofRuns(changed_code=functions)


def findings(candidate: Candidate, runs: ProofRuns) -> Iterator[Observation]:
    if runs.is_switched_off:
        yield NotChecked("With --proof off, neither untested lines nor weak tests were looked for.")
    yield from new_tests.check(candidate, runs)
    yield from gaps.untested_lines(candidate, runs)
    yield from gaps.weak_tests(candidate, runs)
