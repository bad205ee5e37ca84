"""Finds a run's commit in the history as it is now. It may have been rebased, squashed, reverted or reset away."""

from contextlib import suppress
from typing import Literal, NamedTuple

from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich.git import Repo, branches, history
from dietrich.model.run import RunRecord


class Found(NamedTuple):
    commit: str
    revert: str | None = None


def trailers(run: RunRecord, kind: Literal["Run", "Undo"]) -> list[str]:
    """Each clone counts its runs from one, so only the id tells them apart. A run of version 0.2.0 has none."""
    return [f"Dietrich-{kind}: {run.number}", *([f"Dietrich-Id: {run.id}"] if run.id else [])]


def on(repo: Repo, tip: str, run: RunRecord) -> Found | None:
    """Look for the run's commit among those that this revision reaches."""
    if not repo.resolve(tip):
        return None
    recorded = run.verdict.commit or run.commit
    found = None
    for commit in reversed(history.commits(repo, tip, [run.parent] if repo.resolve(run.parent) else [])):
        if commit.id == recorded or (_has_trailers(commit, run, "Run") and (not found or found.revert)):
            found = Found(commit.id)
        if found and found.revert and _reverts(commit, found.revert, run.undone):
            found = Found(found.commit)
        elif found and (_has_trailers(commit, run, "Undo") or _reverts(commit, found.commit, recorded)):
            found = Found(found.commit, commit.id)
    return found


def stands_on(repo: Repo, tip: str, run: RunRecord) -> bool:
    found = on(repo, tip, run)
    return bool(found and not found.revert)


def as_it_stands(repo: Repo, run: RunRecord) -> RunRecord:
    """The user may have reverted the run by hand, or taken an undo back."""
    if run.landed:
        with suppress(UsageError):
            return run.but(undone=branch_of(repo, run)[1].revert)
    return run


def branch_of(repo: Repo, landed: RunRecord, *, prefer_current: bool = False) -> tuple[str | None, Found]:
    """Look on the branch on which the run landed, and on the current one."""
    places = [repo.branch(), landed.verdict.branch] if prefer_current else [landed.verdict.branch, repo.branch()]
    for branch in places:
        if found := on(repo, branches.ref(branch), landed):
            return branch, found
    raise gone(landed, places)


def gone(landed: RunRecord, places: list[str | None]) -> UsageError:
    names = text.some(list(dict.fromkeys(branch or "HEAD" for branch in places)))
    remedy = f"Switch to the branch that has it, or bring it back with `git cherry-pick {landed.verdict.commit:.10}`."
    return UsageError(f"The commit of {landed.number} is no longer on {names}.", remedy)


def _has_trailers(commit: history.Commit, run: RunRecord, kind: Literal["Run", "Undo"]) -> bool:
    lines = set(map(str.strip, commit.lines))  # `git merge --squash` indents the messages.
    has_an_id = any(line.startswith("Dietrich-Id: ") for line in lines)
    return lines.issuperset(trailers(run, kind)) and has_an_id == bool(run.id)


def _reverts(commit: history.Commit, *ids: str | None) -> bool:
    return any(line.startswith(f"This reverts commit {id}") for line in commit.lines for id in filter(None, ids))
