"""Says whose fault a finding is, and so what follows from it. A run, the hooks and the bot all read this one table.

A red finding is always the change's fault. The table is for those that need a person.
"""

from typing import NamedTuple

from dietrich.model.verdict import Finding, Verdict


class Blame(NamedTuple):
    back_in_a_run: int = 1
    """How often a run sends it back to the agent before the user is asked."""
    back_at_a_stop: int = 0
    """How often the stop hook sends the agent back for it."""
    holds_people: bool = False
    """It stops a git hook and keeps the bot from reporting success, until a person waives it."""
    is_old: bool = False
    """The change has not caused it, so not even a strict stop hook sends the agent back."""


_HIDDEN_FAILURE = Blame(back_at_a_stop=1, holds_people=True)
_CHANGED_EXPECTATION = Blame(back_at_a_stop=1)
_BY_RULE = {
    "known-failure": Blame(is_old=True),
    "service-down": Blame(back_in_a_run=0, is_old=True),
    "no-internet": Blame(back_in_a_run=0, is_old=True),
    "hidden-step": Blame(back_in_a_run=0, holds_people=True, is_old=True),
    "not-built": Blame(back_in_a_run=0),
    "stale-build": Blame(back_in_a_run=0),
    "test-changed": _CHANGED_EXPECTATION,
    "harness-changed": _CHANGED_EXPECTATION,
    "review": Blame(back_in_a_run=2),
}


def of(finding: Finding) -> Blame:
    return _HIDDEN_FAILURE if finding.hides_a_failure else _BY_RULE.get(finding.rule, Blame())


def held(verdict: Verdict) -> list[Finding]:
    """Return the findings that are not red, and yet stop a git hook or the bot."""
    return [finding for finding in verdict.blocking if finding.status == "needs-you" and of(finding).holds_people]


def exit_code_for_people(verdict: Verdict, strict: bool) -> int:
    """The git hooks and the bot judge people's work, so by default they fail only on what it makes worse."""
    return verdict.exit_code if strict or verdict.status == "red" or held(verdict) else 0
