"""Recognises what a cherry-pick or a squash merge has copied. Git records no source for them, so the patch tells."""

from collections.abc import Iterator
from typing import NamedTuple

from dietrich.git import Repo

_MOST_SOURCES = 30
_MOST_PATHS = 100


class Source(NamedTuple):
    """The change from `ancestor` to `commit`: that of a single commit, or of a whole branch."""

    ancestor: str
    commit: str


def sources_of(repo: Repo, parent: str, commit: str | None, merged: list[str]) -> Iterator[Source]:
    """Yield what makes the same change as `commit`, or as the index if that is None. `merged` is not searched."""
    diff = ("diff-tree", "-r", parent, commit) if commit else ("diff-index", "--cached", parent)
    paths = [f":(literal){path}" for path in repo.git(*diff, "--name-only", "-z").fields[:_MOST_PATHS]]
    refs = ("--ignore-missing", "--branches", "--remotes", "--tags", "FETCH_HEAD", "--not", *merged)
    others = repo.git("rev-list", f"-{_MOST_SOURCES}", *refs, "--", *paths).text.split() if paths else []
    if not others:
        return
    wanted = _patch_id(repo, *diff)
    for other in others:
        ancestors = dict.fromkeys([repo.resolve(f"{other}^"), repo.ask("merge-base", parent, other).text])
        for ancestor in filter(None, ancestors):
            if _patch_id(repo, "diff-tree", ancestor, other) == wanted:
                yield Source(ancestor, other)


def _patch_id(repo: Repo, *diff: str) -> str:
    patch = repo.git(*diff, "-p", "-U0", "--full-index").out
    return repo.git("patch-id", "--stable", stdin=patch).text.partition(" ")[0]
