"""The gate judges a change with no model. It makes its checks in turn, and keeps a green verdict."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol, Self

from dietrich.base.errors import Inconclusive
from dietrich.checkouts import confinement, consent
from dietrich.checkouts.origin import Origin
from dietrich.git import Change, Files, diff
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.change.evidence import Evidence, Measured
from dietrich.judge.checks import files, lint, manifests, old_tests, proof, source, suite
from dietrich.judge.checks.files import parsing
from dietrich.judge.checks.proof import summary
from dietrich.judge.checks.proof.runs import ProofRuns
from dietrich.judge.checks.suite import fail_fast
from dietrich.judge.checks.suite.runs import Suites
from dietrich.ledger import dump, load
from dietrich.model.contract import Contract
from dietrich.model.record import Record
from dietrich.model.rules import ABOUT_THE_PROOF
from dietrich.model.verdict import Checked, FileStat, Finding, NotChecked, Observation, Verdict
from dietrich.suites.base import Base


class Check(Protocol[Measured]):
    """A module with these two functions is a check."""

    def measure(self, candidate: Candidate, base: Base, earlier: Evidence) -> Measured:
        """Only this starts the project's code, and only through `base.runner`."""

    def findings(self, candidate: Candidate, measured: Measured) -> Iterator[Observation]:
        """This runs nothing."""


CHECKS: list[Check[Any]] = [fail_fast, files, suite, source, old_tests, lint, manifests, proof]
_SETTINGS_THAT_DECIDE = {
    "test", "checks", "only", "protect", "skip_tests_for", "proof", "require_proof",
    "allow_test_changes", "allow_known_failures"
}  # fmt: skip


class GateResult(Record):
    verdict: Verdict
    checked: list[Checked] = []
    """The verdict's evidence, with the times kept apart."""
    passing_again: list[str] = []
    """The failures that were set aside, and that pass on the base or on the candidate."""

    def with_evidence(self, checked: list[Checked]) -> Self:
        return self.but(verdict=self.verdict.but(evidence=list(map(str, checked))), checked=checked)

    def for_prompt(self) -> list[str]:
        """Return the results without times, so that the same change gives a reviewer the same prompt.

        The findings about the proof are left out, because the prompt has a section for them.
        """
        findings = [finding.what for finding in self.verdict.findings if finding.rule not in ABOUT_THE_PROOF]
        return [*(checked.what for checked in self.checked), *self.verdict.not_checked, *findings]


Meanwhile = Callable[[GateResult], None]
"""It gets the result so far before the slow suites start, if their likeliest tests have passed and nothing is red."""


def run_gate(base: Base, tree: str, contract: Contract, meanwhile: Meanwhile | None = None) -> GateResult:
    cache = base.runner.cache
    key = _key(base, tree, contract)
    if record := cache.get(key):
        result = load(GateResult, record)
        return result.with_evidence([checked.but(cached=True) for checked in result.checked])
    candidate = candidate_on(base, tree, contract)
    evidence = gather_evidence(candidate, base, meanwhile)
    result = _with_sandbox(_result(candidate, evidence), evidence, base.origin)
    rules = {finding.rule for finding in result.verdict.findings}
    if result.verdict.status == "green" and "flaky" not in rules and base.runner.is_reproducible(tree):
        cache.put(key, dump(result))
        # What is green under a contract is green with none, which the hook will ask. Only gaps weigh less there.
        if rules.isdisjoint(ABOUT_THE_PROOF):
            cache.put(_key(base, tree, Contract()), dump(result))
    return result


def gather_evidence(candidate: Candidate, base: Base, meanwhile: Meanwhile | None = None) -> Evidence:
    base.runner.forget_failures()
    evidence = Evidence()
    for check in CHECKS:
        if check is suite and meanwhile and evidence.of(fail_fast.FirstRuns).have_passed and not evidence.has("red"):
            meanwhile(_before_the_suites(candidate, evidence))
        try:
            measured = check.measure(candidate, base, evidence)
        except Inconclusive as error:
            evidence.add(error, [Finding.of(error)])
        else:
            evidence.add(measured, check.findings(candidate, measured))
    return evidence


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


def no_gate(changes: list[Change], tree: str | None) -> GateResult:
    verdict = Verdict(tree=tree, files=file_stats(changes))
    return GateResult(verdict=verdict.plus(not_checked=["The tests were not run; `dietrich check` runs them."]))


def candidate_on(base: Base, tree: str, contract: Contract) -> Candidate:
    origin = base.origin
    changes = diff.changes(origin.repo, base.tree, tree)
    return Candidate(base.survey.tree, Files(origin.repo, tree), changes, contract, origin.settings, origin.folder)


def file_stats(changes: list[Change]) -> list[FileStat]:
    return [
        FileStat(path=change.path, added=len(change.lines("+")), removed=len(change.lines("-"))) for change in changes
    ]


def _key(base: Base, tree: str, contract: Contract) -> str:
    settings = base.origin.settings.model_dump(include=_SETTINGS_THAT_DECIDE)
    return base.runner.cache.key(base.tree, tree, contract.model_dump(), settings)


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
