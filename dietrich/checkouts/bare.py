"""Checkouts that hold a tree's files alone, with no packages and no submodules. No code runs in them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dietrich.base import globs
from dietrich.checkouts import slots
from dietrich.git import Repo, trees
from dietrich.git.listing import SYMLINK
from dietrich.git.worktree import WorkTree
from dietrich.model.reserved import AGENT_SETTINGS


@contextmanager
def for_reading(repo: Repo, tree: str, head: str | None, hidden: tuple[str, ...]) -> Iterator[Path]:
    """Make a checkout for a planner or reviewer. Nothing is ever taken back from it.

    It lacks the files that an agent's CLI would obey or run, and links through which it could read elsewhere.
    """
    files = repo.files(tree)
    unsafe = globs.below([*AGENT_SETTINGS, ".env", "bunfig.toml", *hidden], files)
    unsafe += [link for link in files.of_mode(SYMLINK) if trees.link_escapes(repo, tree, link)]
    with checkout(repo, trees.edit(repo, tree, dict.fromkeys(unsafe)), head) as worktree:
        yield worktree.path


def merge(
    repo: Repo, base: str, ours: str, theirs: str, labels: tuple[str, str] = ("the branch", "this run")
) -> tuple[str, list[str]]:
    """Merge two commits. Return the tree, which may hold conflict markers, and the paths that conflict."""
    with checkout(repo, repo.tree_of(ours), ours) as worktree:
        return worktree.merge(base, ours, theirs, labels)


@contextmanager
def checkout(repo: Repo, tree: str, head: str | None) -> Iterator[WorkTree]:
    with slots.lease(repo, "read") as slot:
        worktree = WorkTree(repo, slot.checkout, slot.index)
        worktree.load(tree, head, submodules=False)
        yield worktree
