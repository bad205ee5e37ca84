"""Finds the commits of landed runs that a pull request's base lacks."""

import shlex
from dataclasses import dataclass

from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich.git import Repo, branches, history
from dietrich.model.run import RunRecord
from dietrich.run import lookup


@dataclass(frozen=True)
class Outgoing:
    ref: str
    """The local ref that holds the commits."""
    commits: list[str]
    """The newest comes first. Those of an undo are among them."""
    found: dict[str, lookup.Found]
    """By the run's number."""

    @property
    def head(self) -> str:
        return self.commits[0]

    @property
    def branch(self) -> str:
        """The branch's name, as a word of a command."""
        return shlex.quote(self.ref.removeprefix("refs/heads/"))

    def commit_of(self, run: RunRecord) -> str | None:
        found = self.found.get(run.number)
        return found.commit if found and found.commit in self.commits else None


def find(repo: Repo, runs: list[RunRecord], base: str) -> Outgoing:
    """Look on the branch on which the last run landed, and then on the current one."""
    # What `follow` has made is on the forge already.
    missing = [run for run in runs if not run.follows and not lookup.on(repo, base, run)]
    needed = list(missing)
    places = list(dict.fromkeys([runs[-1].verdict.branch, repo.branch()]))
    for ref in filter(repo.resolve, map(branches.ref, places)):
        found = {run.number: place for run in runs if (place := lookup.on(repo, ref, run))}
        if not (missing := [run for run in needed if run.number not in found]):
            own = {commit for place in found.values() for commit in place}
            return Outgoing(
                ref, [commit.id for commit in history.commits(repo, ref, [base]) if commit.id in own], found
            )
    if not missing:
        return Outgoing("HEAD", [], {})
    names = " or ".join(place or "HEAD" for place in places)
    lost = text.some([f"{run.verdict.commit:.10}" for run in missing])
    raise UsageError(f"Some of the work is not on {names}: {lost}.", "Switch to the branch that has all of it.")
