"""Keeps all that an agent has written, however its turn ended. What cannot be part of the change is named."""

import shlex
import stat
from collections.abc import Container
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from dietrich.checkouts import outside
from dietrich.checkouts.checkout import Checkout
from dietrich.git import Files, Repo, branches, side_work, trees
from dietrich.model.run import LeftOut, RunRecord
from dietrich.run.attempt import ignored_files


@dataclass
class Work:
    tree: str
    """It is kept under a ref."""
    left_out: dict[str, LeftOut] = field(default_factory=dict)
    caveats: list[str] = field(default_factory=list)
    outside_edits: list[str] = field(default_factory=list)


def keep(record: RunRecord, checkout: Checkout, was_cut_short: bool) -> Work:
    """If this raises, the checkout stays with the run, and the next command for the run tries again."""
    work = Work(record.tree)
    with ThreadPoolExecutor(1) as pool:
        outside_edits = pool.submit(outside.edited_since_remembered, checkout.origin, checkout.slot)
        if checkout.path.is_dir():
            _keep_checkout(work, record, checkout, was_cut_short)
    work.outside_edits = outside_edits.result()
    return work


def keep_tree(repo: Repo, record: RunRecord, tree: str, name: str) -> str:
    """Put the tree under a ref of the run, and return that."""
    ref = record.ref(f"{name}-{tree[:7]}")
    repo.keep(ref, tree, record.parent, f"{record.number}, {name}")
    return ref


def _keep_checkout(work: Work, record: RunRecord, checkout: Checkout, was_cut_short: bool) -> None:
    _remove_placeholders(checkout, checkout.origin.repo.files(record.tree))
    _keep_files(work, record, checkout)
    has_stashes = _keep_commits(work, record, checkout)
    # It was stopped between `git stash` and `git stash pop`, and its next checkout will have no stash.
    if has_stashes and was_cut_short and side_work.apply_stash(checkout.worktree):
        _keep_files(work, record, checkout)
    _keep_ignored_files(work, record, checkout)


def _remove_placeholders(checkout: Checkout, tracked: Container[str]) -> None:
    """If an agent is killed during a command, its sandbox leaves an empty, read-only file at each protected path."""
    for pattern in (".*", ".*/*", ".*/*/*"):
        for file in checkout.path.glob(pattern):
            is_inside = file.parent.resolve() == file.parent and not file.is_relative_to(checkout.path / ".git")
            found = file.lstat()
            is_tracked = str(file.relative_to(checkout.path)) in tracked
            if found.st_size == 0 and found.st_mode == stat.S_IFREG | 0o444 and is_inside and not is_tracked:
                file.unlink()


def _keep_files(work: Work, record: RunRecord, checkout: Checkout) -> None:
    repo = checkout.origin.repo
    tree = checkout.snapshot()
    for inner in side_work.in_submodules(checkout.worktree, record.tree):
        ref = record.ref(f"submodule-{inner.tree[:7]}")
        inner.checkout.repo.keep(ref, inner.tree, inner.original.id, f"{record.number}, round {record.round}")
        tree = trees.edit(repo, tree, {inner.path: inner.original})
        show = f"git -C {shlex.quote(inner.path)} show {ref}"
        work.caveats.append(
            f"The agent's edits inside the submodule {inner.path} are not part of the change: `{show}`."
        )
    if opened := side_work.with_nested_files(checkout.worktree, record.tree, tree, checkout.provided_paths):
        ref = keep_tree(repo, record, opened, "nested")
        work.caveats.append(f"The agent made a repository inside its checkout. Its files are kept: `git show {ref}`.")
    keep_tree(repo, record, tree, f"round-{record.round}")
    work.tree = tree


def _keep_commits(work: Work, record: RunRecord, checkout: Checkout) -> bool:
    """Keep its stashes and the branches that it has left. Return whether there was a stash."""
    stashes = side_work.stashes(checkout.worktree)
    for commit in [*stashes, *side_work.abandoned_commits(checkout.worktree)]:
        kind, show = ("stash", "git stash show -pu") if commit in stashes else ("branch", "git show")
        ref = record.ref(f"{kind}-{commit[:7]}")
        branches.set_ref(checkout.origin.repo, ref, commit)
        work.caveats.append(f"The agent left a {kind} in its checkout, which is kept: `{show} {ref}`.")
    return bool(stashes)


def _keep_ignored_files(work: Work, record: RunRecord, checkout: Checkout) -> None:
    repo = checkout.origin.repo
    stored, named = ignored_files.find(checkout, Files(repo, work.tree), record.task)
    ref = keep_tree(repo, record, trees.edit(repo, work.tree, stored), "ignored") if stored else ""
    work.left_out = {path: LeftOut(reason="ignored", ref=ref if path in stored else "") for path in named}
