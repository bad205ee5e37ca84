"""Tells whether the task itself asks for a change that needs a person's consent.

The answer never changes a status. It only spares the agent a round in which it would undo what the user wants.
"""

import re
from itertools import pairwise

from dietrich.judge.gate.candidate import Candidate
from dietrich.model.contract import mentions_test
from dietrich.model.verdict import Finding
from dietrich_adapters.ecosystems.files import name_of

_NEGATION = re.compile(r"(?i)\b(not|never|no|without|leave|nicht|keine?|ohne)\b|n['’]t\b")
_CHANGE_TESTS = re.compile(
    r"(?i)\b(update|change|adjust|adapt|rewrite|remove|delete|drop|rename|skip)\b.{0,40}"
    r"(\b|_)(tests?|specs?|expectations?|snapshots?)(\b|_)|\btests?\b.{0,30}\b(anpassen|ändern|löschen|an)\b"
)
_CHANGE_AUTOMATION = re.compile(
    r"(?i)\b(add|create|write|set up|update|change|edit|bump|upgrade|remove|delete|migrate|pin)\b.{0,60}"
    r"\b(workflows?|pipelines?|CI|GitHub Actions|hooks?|pre-commit)\b"
)


def marked(finding: Finding) -> Finding:
    return finding.but(asked_for=True, fix="The task asks for this. If it is as you meant it, accept it.")


def is_named(candidate: Candidate, path: str) -> bool:
    return bool(re.search(rf"(?<![\w.-]){re.escape(name_of(path))}(?![\w-])", _wishes(candidate)))


def changes_automation(candidate: Candidate) -> bool:
    return bool(_CHANGE_AUTOMATION.search(_wishes(candidate)))


def changes_tests(candidate: Candidate, tests: list[str], file: str, failed_before: bool) -> bool:
    """A test that failed before is more likely meant to be fixed, so a likeness of words is not enough for it."""
    declared = "\n".join(candidate.contract.test_changes)
    wishes = _wishes(candidate)
    if all(mentions_test(declared, test) for test in tests) or _CHANGE_TESTS.search(wishes):
        return True
    return not failed_before and not _new_words(candidate, file).isdisjoint(_words(wishes))


def _wishes(candidate: Candidate) -> str:
    """Return the sentences of the request that ask for something, without those that forbid something."""
    contract = candidate.contract
    request = "\n".join([contract.task, contract.outcome, *contract.steering, *contract.subgoals])
    return "\n".join(one for one in re.split(r"[.!?;,]\s|\n| but ", request) if not _NEGATION.search(one))


def _new_words(candidate: Candidate, file: str) -> set[str]:
    """Return the words that edits have put into the old lines of this file, and that it did not hold before."""
    hunks = [hunk for change in candidate.changes if file in change.paths for hunk in change.hunks]
    edited = [new.text for hunk in hunks for old, new in pairwise(hunk) if (old.mark, new.mark) == ("-", "+")]
    return _words("\n".join(edited)) - _words(candidate.old.text(file)) if edited else set()


def _words(words: str) -> set[str]:
    return set(re.findall(r"\w{2,}|[^\w\s!-~]", words))
