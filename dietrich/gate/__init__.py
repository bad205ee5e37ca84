"""Judges a change with no model. One rule a file, in rules/."""

from dietrich.contract import Contract
from dietrich.ledger import dump, load
from dietrich.verdict import Verdict
from dietrich.workspace import Workspace


def gate(workspace: Workspace, base: str, tree: str, contract: Contract) -> Verdict:
    """A green is remembered, and then costs not even the import of the rules."""
    key = workspace.cache.key(base, tree, contract.model_dump(), workspace.settings.model_dump(include=DECISIVE))
    if record := workspace.cache.get(key):
        verdict = load(Verdict, record)
        return verdict.but(evidence=[f"{line.rpartition(' (')[0] or line} (cached)" for line in verdict.evidence])
    from dietrich.gate.rules import apply

    verdict = apply(workspace, base, tree, contract)
    if verdict.status == "green" and not any(finding.rule == "flaky" for finding in verdict.findings):
        workspace.cache.put(key, dump(verdict))
    return verdict


DECISIVE = {
    *("test", "checks", "only", "protect", "allow_test_changes", "allow_known_failures", "require_proof"),
    "skip_tests_for",
}
