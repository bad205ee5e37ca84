"""The gate judges a change with no model. It makes its checks in turn, while their jobs may run side by side."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Protocol

from dietrich.base.errors import Inconclusive
from dietrich.checkouts import confinement, consent
from dietrich.checkouts.origin import Origin
from dietrich.git import Files, diff
from dietrich.judge import expected_jobs
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.change.evidence import Evidence, Measured
from dietrich.judge.checks import files, lint, manifests, old_tests, proof, source, suite
from dietrich.judge.checks.files import parsing
from dietrich.judge.checks.proof import summary
from dietrich.judge.checks.proof.runs import ProofRuns
from dietrich.judge.checks.suite import fail_fast, on_base
from dietrich.judge.checks.suite.runs import Suites
from dietrich.judge.gate_result import GateResult, Meanwhile, file_stats, keep_if_green
from dietrich.model.contract import Contract
from dietrich.model.verdict import Checked, Finding, NotChecked, Observation, Verdict
from dietrich.runner.turns import MOST_AT_ONCE
from dietrich.suites.base import Base


class Check(Protocol[Measured]):
    """A module with these two functions is a check."""

    def measure(self, candidate: Candidate, base: Base, earlier: Evidence) -> Measured:
        """Only this starts the project's code, and only through `base.runner`."""

    def findings(self, candidate: Candidate, measured: Measured) -> Iterator[Observation]:
        """This runs nothing."""


def run_gate(base: Base, tree: str, contract: Contract, meanwhile: Meanwhile | None = None) -> GateResult:
    candidate = candidate_on(base, tree, contract)
    evidence = gather_evidence(candidate, base, meanwhile)
    result = _with_sandbox(_result(candidate, evidence), evidence, base.origin)
    if base.runner.is_reproducible(tree):
        keep_if_green(base.runner.cache, tree, contract, result)
    return result


def gather_evidence(candidate: Candidate, base: Base, meanwhile: Meanwhile | None = None) -> Evidence:
    base.runner.forget_failures()
    evidence = Evidence()
    _make([on_base, files], candidate, base, evidence)
    before = evidence.of(on_base.OnBase)
    with ExitStack() as held:
        if before.is_slow and base.runner.may_overlap and MOST_AT_ONCE > 1:
            held.enter_context(base.runner.side_by_side())
            for job in expected_jobs.in_order(candidate, base, before):
                base.runner.start(job)
        _make([fail_fast], candidate, base, evidence)
        if meanwhile and evidence.of(fail_fast.FirstRuns).have_passed and not evidence.has("red"):
            meanwhile(_before_the_suites(candidate, evidence))
        _make([suite, source, old_tests, lint, manifests, proof], candidate, base, evidence)
    return evidence


def _make(checks: list[Check[Any]], candidate: Candidate, base: Base, evidence: Evidence) -> None:
    for check in checks:
        try:
            measured = check.measure(candidate, base, evidence)
        except Inconclusive as error:
            evidence.add(error, [Finding.of(error)])
        else:
            evidence.add(measured, check.findings(candidate, measured))


def gate_without_running(base: Base, tree: str, junit: Sequence[Path], why: str) -> GateResult:
    """Apply the rules to the diff, and to any JUnit XML from a run elsewhere. None of the tree's code is run."""
    candidate = candidate_on(base, tree, Contract())
    evidence = Evidence()
    faults = parsing.faults(candidate)
    evidence.add(faults, files.findings(candidate, faults))
    suites = suite.without_running(candidate, junit, why)
    evidence.add(suites, suite.findings(candidate, suites))
    sources = source.measure(candidate, base, evidence)
    evidence.add(sources, source.findings(candidate, sources))
    answers = manifests.without_running(candidate, why)
    evidence.add(answers, manifests.findings(candidate, answers))
    return _result(candidate, evidence)


def candidate_on(base: Base, tree: str, contract: Contract) -> Candidate:
    origin = base.origin
    changes = diff.changes(origin.repo, base.tree, tree)
    return Candidate(base.survey.tree, Files(origin.repo, tree), changes, contract, origin.settings, origin.folder)


def _result(candidate: Candidate, evidence: Evidence) -> GateResult:
    observations = evidence.observations
    verdict = Verdict(
        tree=candidate.new.tree,
        files=file_stats(candidate.changes),
        proof=summary.of(evidence),
        untested_lines=summary.untested_lines(evidence.of(ProofRuns)),
    )
    verdict = verdict.plus(
        [found for found in observations if isinstance(found, Finding)],
        not_checked=[found.what for found in observations if isinstance(found, NotChecked)],
    )
    result = GateResult(verdict=verdict, passing_again=_passing_again(candidate, evidence))
    return result.with_evidence([found for found in observations if isinstance(found, Checked)])


def _passing_again(candidate: Candidate, evidence: Evidence) -> list[str]:
    results = [result for suite in evidence.of(Suites).ran for result in (suite.before, suite.after)]
    results += [check.after for check in evidence.of(lint.Lints).named]
    passing = {test.id for result in results for test in result.passed}
    passing |= {result.command for result in results if result.clean}
    return [name for name in candidate.contract.unrelated_failures if name in passing]


def _before_the_suites(candidate: Candidate, evidence: Evidence) -> GateResult:
    result = _result(candidate, evidence)
    first_runs = evidence.of(fail_fast.FirstRuns).by_command.values()
    verdict = result.verdict.plus(not_checked=["The other tests run during this review."])
    return result.but(verdict=verdict).with_evidence([run.result.summary("The likeliest tests") for run in first_runs])


def _with_sandbox(result: GateResult, evidence: Evidence, origin: Origin) -> GateResult:
    """Say what confined the commands, and which failures that may have caused."""
    suites = evidence.of(Suites)
    verdict = result.verdict
    if not (suites.ran or suites.errors or evidence.of(lint.Lints).named):
        return result
    if not (used := origin.confinement):
        if origin.is_foreign and origin.settings.sandbox is None:
            agreed = f"The tests ran with your rights, as you have agreed. To end that, delete {consent.NAME} in .git."
            return result.but(verdict=verdict.plus(not_checked=[agreed]))
        return result
    findings = []
    notes = []
    for finding in verdict.findings:
        if finding.status and not finding.old_failures and (advice := used.advice(finding.messages or finding.detail)):
            why = f"The sandbox may be the cause: it has {used.reach}, a fresh home and its own temporary folder."
            own_means = "A test that needs more must bring its own server or files."
            finding = finding.but(
                why=f"{finding.why} {why}", agent_fix=f"{finding.agent_fix or finding.fix} {own_means}"
            )
            notes.append(f"If the tests may have more than the sandbox gives them: {advice}")
        findings.append(finding)
    limits = [confinement.limits(used.sandbox, used.settings)] if origin.settings.sandbox else []
    verdict = verdict.but(findings=findings).plus(not_checked=limits).with_notes(*dict.fromkeys(notes))
    return result.but(verdict=verdict).with_evidence([*result.checked, Checked(what=used.summary)])
