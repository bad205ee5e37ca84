"""The gate judges a change with no model. `measure.py` runs the tests, and the files in rules/ read the results.

The rules are imported only when they are needed, so that a cached green costs next to nothing.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

from dietrich.git import Change
from dietrich.ledger import dump, load
from dietrich.model.contract import Contract
from dietrich.model.record import Record
from dietrich.model.rules import ABOUT_THE_PROOF
from dietrich.model.verdict import Checked, FileStat, Finding, NotChecked, Verdict
from dietrich.runner.runner import Workspace

if TYPE_CHECKING:
    from dietrich.checkouts.confinement import Confinement
    from dietrich.judge.gate.candidate import Candidate
    from dietrich.judge.gate.runs import TestRuns

_SETTINGS_THAT_DECIDE = {
    "test", "checks", "only", "protect", "skip_tests_for", "proof", "require_proof",
    "allow_test_changes", "allow_known_failures"
}  # fmt: skip


class GateResult(Record):
    verdict: Verdict
    checked: list[Checked] = []
    """The verdict's evidence, with the times kept apart."""

    def with_evidence(self, checked: list[Checked]) -> Self:
        return self.but(verdict=self.verdict.but(evidence=list(map(str, checked))), checked=checked)

    def for_prompt(self) -> list[str]:
        """Return the results without times, so that the same change gives a reviewer the same prompt.

        The findings about the proof are left out, because the prompt has a section for them.
        """
        findings = [one for one in self.verdict.findings if one.rule not in ABOUT_THE_PROOF]
        return [*(one.what for one in self.checked), *self.verdict.not_checked, *(one.what for one in findings)]


def key_parts(workspace: Workspace, base: str, tree: str, contract: Contract) -> list[object]:
    """Return what a verdict depends on, beside all that the cache adds to each key."""
    return [base, tree, contract.model_dump(), workspace.settings.model_dump(include=_SETTINGS_THAT_DECIDE)]


def run_gate(
    workspace: Workspace,
    base: str,
    tree: str,
    contract: Contract,
    meanwhile: Callable[[GateResult], None] | None = None,
) -> GateResult:
    """If the suite is slow and nothing is red before it starts, `meanwhile` gets the result up to then."""
    cache = workspace.cache
    key = cache.key(*key_parts(workspace, base, tree, contract))
    if record := cache.get(key):
        result = load(GateResult, record)
        return result.with_evidence([one.but(cached=True) for one in result.checked])
    from dietrich.judge.gate import measure

    candidate = measure.candidate_in(workspace, base, tree, contract)
    runs = measure.measure(workspace, candidate, meanwhile and (lambda runs: meanwhile(_apply_rules(candidate, runs))))
    result = _apply_rules(candidate, runs)
    if confinement := workspace.origin.confinement:
        result = _with_sandbox(result, runs, confinement)
    is_flaky = any(finding.rule == "flaky" for finding in result.verdict.findings)
    if result.verdict.status == "green" and not is_flaky and workspace.may_keep_verdict(tree):
        cache.put(key, dump(result))
        # What is green under a contract is green with none, which the hook will ask. Only gaps weigh less there.
        if not any(finding.rule in ABOUT_THE_PROOF for finding in result.verdict.findings):
            cache.put(cache.key(*key_parts(workspace, base, tree, Contract())), dump(result))
    return result


def _with_sandbox(result: GateResult, runs: "TestRuns", confinement: "Confinement") -> GateResult:
    """Say what confined the commands, and what it cannot stop."""
    if not (results := [one.after for one in runs.suites] + [one.after for one in runs.checks]):
        return result
    advice = filter(None, map(confinement.advice, results))
    verdict = result.verdict.plus(not_checked=[confinement.limits]).with_notes(*advice)
    return result.but(verdict=verdict).with_evidence([*result.checked, Checked(what=confinement.summary)])


def gate_without_running(workspace: Workspace, base: str, tree: str, junit: Sequence[Path], why: str) -> GateResult:
    """Apply the rules to the diff, and to any JUnit XML from a run elsewhere. None of the tree's code is run."""
    from dietrich.judge.gate import measure

    candidate = measure.candidate_in(workspace, base, tree, Contract())
    return _apply_rules(candidate, measure.without_running(candidate, junit, why))


def no_gate(changes: list[Change], tree: str | None) -> GateResult:
    verdict = Verdict(tree=tree, files=file_stats(changes))
    return GateResult(verdict=verdict.plus(not_checked=["The tests were not run; `dietrich check` runs them."]))


def file_stats(changes: list[Change]) -> list[FileStat]:
    return [FileStat(path=one.path, added=len(one.lines("+")), removed=len(one.lines("-"))) for one in changes]


def _apply_rules(candidate: "Candidate", runs: "TestRuns") -> GateResult:
    from dietrich.judge.gate import meaning
    from dietrich.judge.gate.rules import RULES

    found = [*runs.notes, *(item for rule in RULES for item in rule(candidate, runs))]
    verdict = Verdict(tree=candidate.new.tree, files=file_stats(candidate.changes)).plus(
        [item for item in found if isinstance(item, Finding)],
        not_checked=[item.what for item in found if isinstance(item, NotChecked)],
    )
    proof = meaning.of(runs, is_red=verdict.status == "red")
    verdict = verdict.but(proof=proof, untested_lines=meaning.untested_lines(runs))
    return GateResult(verdict=verdict).with_evidence([item for item in found if isinstance(item, Checked)])
