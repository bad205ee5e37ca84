"""Finds the work in an agent's checkout that a snapshot of its files does not hold, and stores it."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from dietrich.git import diff
from dietrich.git.listing import GITLINK, Entry
from dietrich.git.repo import OWN_IDENTITY
from dietrich.git.worktree import WorkTree


def _has_git_folder(worktree: WorkTree) -> bool:
    return (worktree.path / ".git/HEAD").is_file() and (worktree.path / ".git/refs").is_dir()


def stashes(worktree: WorkTree) -> list[str]:
    """Store what the agent has stashed, and return those commits, newest first."""
    if not (worktree.path / ".git/logs/refs/stash").exists() or not _has_git_folder(worktree):
        return []
    commits = worktree.inner.git("rev-list", "--walk-reflogs", "refs/stash").text.split()
    for commit in commits:
        worktree.repo.take_objects(worktree.inner, commit)
    return commits


def apply_stash(worktree: WorkTree) -> bool:
    """Put the newest stash back into the files. Return whether that went without a conflict."""
    return not worktree.inner.attempt("stash", "apply", "-q", env=OWN_IDENTITY).code


def abandoned_commits(worktree: WorkTree) -> list[str]:
    """Store the tips of the branches that the agent has committed to and then left, and return them."""
    if not (worktree.path / ".git/logs/HEAD").exists() or not _has_git_folder(worktree):
        return []
    inner = worktree.inner
    tips = inner.git("for-each-ref", "--no-merged=HEAD", "--format=%(objectname)", "refs/heads").text.split()
    written = {file.read_text().strip() for file in (inner.git_dir / "refs/heads").rglob("*") if file.is_file()}
    found = [commit for commit in dict.fromkeys(tips) if commit in written]  # The user's branches are packed.
    for commit in found:
        worktree.repo.take_objects(inner, commit)
    return found


def with_nested_files(worktree: WorkTree, start: str, snapshot: str, leave_out: Collection[str]) -> str | None:
    """If the agent has made repositories inside its checkout, return a tree that holds their files."""
    repo = worktree.repo
    changed = diff.changed_paths(repo, start, snapshot)
    files = repo.files(snapshot)
    added = [path for path in changed if path not in repo.files(start)]
    nested = [path for path in added if files[path].mode == GITLINK]
    return worktree.snapshot(leave_out, opened=nested) if nested else None


class SubmoduleWork(NamedTuple):
    path: str
    checkout: WorkTree
    tree: str
    """Its files, which are now in the object store of the user's submodule."""
    original: Entry


def in_submodules(worktree: WorkTree, start: str) -> Iterator[SubmoduleWork]:
    """Find the submodules whose files are not those of any commit that the user has."""
    for path, checkout in worktree.submodules(start).items():
        if _has_git_folder(checkout):
            source = checkout.repo
            tree = checkout.snapshot()
            head = source.resolve(checkout.inner.head() or "")
            if not head or tree != source.tree_of(head):
                yield SubmoduleWork(path, checkout, tree, worktree.repo.files(start)[path])
