"""The change must stay within the paths that it was allowed."""

from collections.abc import Iterator
from itertools import filterfalse

from dietrich.base import globs, text
from dietrich.judge.change.candidate import Candidate
from dietrich.model.verdict import Finding


def check(candidate: Candidate) -> Iterator[Finding]:
    contract = candidate.contract
    only = candidate.settings.only
    beyond_contract = _outside(candidate, contract.paths)
    if beyond_only := _outside(candidate, only):
        yield _finding(beyond_only, f"The setting `only` allows changes only in {text.some(only, 10)}.")
    elif beyond_contract and not contract.paths_are_a_guess:
        yield _finding(beyond_contract, f"The contract allows changes only in {text.some(contract.paths, 10)}.")
    elif forbidden := list(filter(globs.matcher(contract.off_limits), candidate.unpublished_paths)):
        yield _finding(forbidden, f"The contract forbids changes in {text.some(contract.off_limits, 10)}.")
    elif beyond_contract:
        why = f"The planner expected changes only in {text.some(contract.paths, 10)}, which is a guess."
        widen = f"dietrich resume {globs.as_flags('--allow', beyond_contract)}"
        fix = f"Undo those changes, unless the task needs them. Then accept them, or allow them with `{widen}`."
        finding = _finding(beyond_contract, why).but(status="needs-you", fix=fix, agent_fix="Undo those changes.")
        is_asked_for = all(map(contract.names, beyond_contract))
        yield finding.as_asked_for() if is_asked_for else finding


def _outside(candidate: Candidate, allowed: list[str]) -> list[str]:
    return list(filterfalse(globs.matcher(allowed), candidate.unpublished_paths)) if allowed else []


def _finding(paths: list[str], why: str) -> Finding:
    what = f"The change reaches outside its boundaries: {text.some(paths, 10)}."
    return Finding(rule="out-of-bounds", status="red", path=paths[0], what=what, why=why, fix="Undo those changes.")
