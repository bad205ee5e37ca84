"""Finds the commits of landed runs as they are now. The user may have merged or rebased them since."""

import shlex
from dataclasses import dataclass

from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich.git import Repo, branches, history
from dietrich.model.run import RunRecord


@dataclass(frozen=True)
class Outgoing:
    ref: str
    """The local ref that holds the commits."""
    commits: dict[str, str]
    """The commits that the base lacks, newest first, by their trailers. Those of an undo are among them."""

    @property
    def head(self) -> str:
        return next(iter(self.commits.values()))

    @property
    def branch(self) -> str:
        """The branch's name, as a word of a command."""
        return shlex.quote(self.ref.removeprefix("refs/heads/"))

    def commit_of(self, run: RunRecord) -> str | None:
        return self.commits.get(_trailer(run))


def find(repo: Repo, runs: list[RunRecord], base: str) -> Outgoing:
    """Look on the branch on which the last run landed, and then on the current one."""
    recorded = {_trailer(run): run.verdict.commit or "" for run in runs}
    recorded |= {f"Dietrich-Undo: {run.number}": run.undone for run in runs if run.undone}
    wanted = {trailer: commit for trailer, commit in recorded.items() if not repo.contains(base, commit)}
    places = list(dict.fromkeys([runs[-1].verdict.branch, repo.branch()]))
    missing = list(wanted)
    for ref in filter(repo.resolve, map(branches.ref, places)):
        found = _among(history.commits(repo, ref, [base]), wanted)
        if not (missing := [trailer for trailer in wanted if trailer not in found]):
            return Outgoing(ref, found)
    if not missing:
        return Outgoing("HEAD", {})
    names = " or ".join(place or "HEAD" for place in places)
    lost = text.some([wanted[trailer][:10] for trailer in missing])
    raise UsageError(f"Some of the work is not on {names}: {lost}.", "Switch to the branch that has all of it.")


def _among(commits: list[history.Commit], wanted: dict[str, str]) -> dict[str, str]:
    """A trailer counts only if the recorded commit is gone, because another clone uses the same run numbers."""
    ids = {commit.id for commit in commits}
    found: dict[str, str] = {}
    for commit in commits:
        for trailer, recorded in wanted.items():
            if commit.id == recorded or (recorded not in ids and trailer in commit.lines):
                found.setdefault(trailer, commit.id)
    return found


def _trailer(run: RunRecord) -> str:
    return f"Dietrich-Run: {run.number}"
