"""Tells whether the task itself asks for a change that needs a person's consent.

The answer never changes a status. It only spares the agent a round in which it would undo what the user wants.
"""

from dietrich.model.contract import Contract, mentions_test
from dietrich.model.verdict import Finding


def marked(finding: Finding) -> Finding:
    return finding.but(asked_for=True, fix="The task asks for this. If it is as you meant it, accept it.")


def changes_tests(contract: Contract, tests: list[str], file: str, failed_before: bool) -> bool:
    """A task that names the file of a failing test more likely wants that test fixed."""
    declared = "\n".join(contract.test_changes)
    if "tests" in contract.may_change or all(mentions_test(declared, test) for test in tests):
        return True
    return bool(file) and not failed_before and contract.names(file)
