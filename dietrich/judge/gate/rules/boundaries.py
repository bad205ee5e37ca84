"""The change must stay within the paths that it was allowed."""

from collections.abc import Iterator

from dietrich.base import globs, text
from dietrich.judge.gate.candidate import Candidate
from dietrich.judge.gate.runs import TestRuns
from dietrich.model.verdict import Finding


def check(candidate: Candidate, runs: TestRuns) -> Iterator[Finding]:
    contract = candidate.contract
    for allowed, whose in ((candidate.settings.only, "--only"), (contract.paths, "The contract")):
        is_allowed = globs.matcher(allowed)
        if allowed and (outside := [path for path in candidate.paths if not is_allowed(path)]):
            yield _finding(outside, f"{whose} allows changes only in {text.some(allowed, 10)}.")
            return
    if forbidden := list(filter(globs.matcher(contract.off_limits), candidate.paths)):
        yield _finding(forbidden, f"The contract forbids changes in {text.some(contract.off_limits, 10)}.")


def _finding(paths: list[str], why: str) -> Finding:
    what = f"The change reaches outside its boundaries: {text.some(paths, 10)}."
    return Finding(rule="out-of-bounds", status="red", path=paths[0], what=what, why=why, fix="Undo those changes.")
