"""What the gate has found. A green result is kept, so that the same change is not judged twice."""

from collections.abc import Callable
from typing import Self

from dietrich.git import Change
from dietrich.ledger import dump, load
from dietrich.model.contract import Contract
from dietrich.model.record import Record
from dietrich.model.rules import ABOUT_THE_PROOF
from dietrich.model.verdict import Checked, FileStat, Verdict
from dietrich.runner.cache import Cache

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


def no_gate(changes: list[Change], tree: str | None) -> GateResult:
    verdict = Verdict(tree=tree, files=file_stats(changes))
    return GateResult(verdict=verdict.plus(not_checked=["The tests were not run; `dietrich check` runs them."]))


def file_stats(changes: list[Change]) -> list[FileStat]:
    return [
        FileStat(path=change.path, added=len(change.lines("+")), removed=len(change.lines("-"))) for change in changes
    ]


def kept(cache: Cache, tree: str, contract: Contract) -> GateResult | None:
    if not (record := cache.get(_key(cache, tree, contract))):
        return None
    result = load(GateResult, record)
    return result.with_evidence([checked.but(cached=True) for checked in result.checked])


def keep_if_green(cache: Cache, tree: str, contract: Contract, result: GateResult) -> None:
    rules = {finding.rule for finding in result.verdict.findings}
    if result.verdict.status != "green" or "flaky" in rules:
        return
    cache.put(_key(cache, tree, contract), dump(result))
    # What is green under a contract is green with none, which the hook will ask. Only gaps weigh less there.
    if rules.isdisjoint(ABOUT_THE_PROOF):
        cache.put(_key(cache, tree, Contract()), dump(result))


def _key(cache: Cache, tree: str, contract: Contract) -> str:
    settings = cache.origin.settings.model_dump(include=_SETTINGS_THAT_DECIDE)
    return cache.key(cache.origin.base, tree, contract.model_dump(), settings)
