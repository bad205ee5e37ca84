"""Counts what the test runs show about the change itself, and says it in one line."""

from collections.abc import Iterator

from dietrich.base import text
from dietrich.judge.change.evidence import Evidence
from dietrich.judge.checks.proof.new_tests import outcome_of
from dietrich.judge.checks.proof.runs import NewTests, ProofRuns
from dietrich.judge.checks.suite.runs import Suites
from dietrich.model.verdict import Finding, Proof


def of(evidence: Evidence) -> Proof:
    runs = evidence.of(ProofRuns)
    suites = evidence.of(Suites)
    proof = Proof()
    if runs.changed_code is not None:
        parts = [(function.path, part) for function in runs.changed_code for part in function.changed]
        known = {(path, line) for path, part in parts if part.was_run is not None for line in part.lines}
        missed = sum(map(len, untested_lines(runs).values()))
        if known or not parts:
            proof = proof.but(lines=len(known), lines_run=len(known) - missed)
    if runs.mutants is not None:
        judged = [tried.is_caught for tried in runs.mutants if tried.is_caught is not None]
        if judged or not runs.mutants:
            proof = proof.but(mutants=len(judged), mutants_caught=sum(judged))
    if evidence.has("red") or evidence.has("inconclusive"):
        return proof
    findings = [found for found in evidence.observations if isinstance(found, Finding)]
    old_failures = [name for finding in findings for name in finding.old_failures]
    summary = "; ".join([*_about_tests(suites, runs, old_failures), *_about_lines(proof, suites)])
    return proof.but(summary=summary, figures=summary.replace(f" ({text.some(old_failures)})", ""))


def untested_lines(runs: ProofRuns) -> dict[str, list[int]]:
    by_path: dict[str, list[int]] = {}
    for function in runs.changed_code or []:
        if function.untested:
            by_path[function.path] = sorted({*by_path.get(function.path, []), *function.untested})
    return by_path


def _about_tests(suites: Suites, runs: ProofRuns, old_failures: list[str]) -> Iterator[str]:
    results = [suite.after for suite in suites.ran]
    if suites.reported:
        results.append(suites.reported)
    if passed := sum(result.count("passed") for result in results):
        yield f"{text.count(passed, 'test')} passed"
    if unreported := sum(result.clean and not result.runners for result in results):
        yield f"{text.count(unreported, 'test command')} passed"
    if old_failures:
        yield f"{len(old_failures):,} failed as before ({text.some(old_failures)})"
    if fixed := sum(test.id in suite.before.failures for suite in suites.ran for test in suite.passed):
        yield f"{fixed:,} that failed before {'passes' if fixed == 1 else 'pass'} now"
    if proving := sum(map(_proving, runs.new_tests)):
        yield f"{text.count(proving, 'new one')} {'fails' if proving == 1 else 'fail'} without the change"


def _proving(new: NewTests) -> int:
    if not new.on_old_source:
        return 0
    names = [test.id for test in new.tests if test.id not in new.suite.before.tests]
    return sum(outcome_of(name, new.on_old_source).is_failure for name in names)


def _about_lines(proof: Proof, suites: Suites) -> Iterator[str]:
    facts = []
    if proof.lines:
        facts.append(f"ran {proof.lines_run:,} of {text.count(proof.lines, 'changed line')}")
    if proof.mutants:
        facts.append(f"caught {proof.mutants_caught} of {text.count(proof.mutants, 'mutant')}")
    if facts:
        yield f"tests {' and '.join(facts)}"
    if proof.lines is None and suites.ran:
        yield "which changed lines they ran is not known"
