"""Judges a change with no model. One rule a file, in rules/."""

from collections.abc import Sequence
from pathlib import Path

from dietrich.ledger import dump, load
from dietrich.model.contract import Contract
from dietrich.model.result import TOOK
from dietrich.model.verdict import Verdict
from dietrich.workspace import Workspace

DECISIVE = {"test", "checks", "only", "protect", "skip_tests_for", "require_proof"}
DECISIVE |= {"allow_test_changes", "allow_known_failures"}


def gate(workspace: Workspace, base: str, tree: str, contract: Contract) -> Verdict:
    """A green is remembered, and then costs not even the import of the rules."""
    cache = workspace.cache
    settings = workspace.settings.model_dump(include=DECISIVE)
    # What is green under a contract is green with none, as the hook will ask.
    own, plain = (cache.key(base, tree, terms.model_dump(), settings) for terms in (contract, Contract()))
    if record := cache.get(own):
        verdict = load(Verdict, record)
        return verdict.but(evidence=[TOOK.sub(" (cached)", line) for line in verdict.evidence])
    from dietrich.judge.gate import rules

    verdict = rules.apply(workspace, base, tree, contract)
    if verdict.status == "green" and not any(finding.rule == "flaky" for finding in verdict.findings):
        for key in {own, plain}:
            cache.put(key, dump(verdict))
    return verdict


def without_running(workspace: Workspace, base: str, tree: str, junit: Sequence[Path], why: str) -> Verdict:
    """The rules that only read, and the results of a run elsewhere if there are any. No code of the tree is run."""
    from dietrich.judge.gate import rules

    return rules.apply_unrun(workspace, base, tree, junit, why)
