"""Keeps all that an agent has written, however its turn ended. What cannot be part of the change is named."""

import shlex
import stat
from concurrent.futures import ThreadPoolExecutor

from dietrich.base.locks import locked
from dietrich.checkouts import outside, slots
from dietrich.checkouts.checkout import Checkout
from dietrich.git import Files, branches, side_work, trees
from dietrich.model.run import LeftOut
from dietrich.run import ignored_files
from dietrich.run.state import RunState
from dietrich.runner.runner import Workspace


def begin_turn(state: RunState, checkout: Checkout) -> None:
    """From now on the checkout belongs to this run, until its work is saved."""
    outside.remember(checkout.origin, checkout.slot)
    state.work_in(checkout.slot.folder)
    checkout.slot.claim(state.record.number, state.record.created)


def save_after_crash(state: RunState, workspace: Workspace) -> None:
    record = state.record
    for slot in slots.owned_by(workspace.repo, record.number, record.created, record.checkout):
        with locked(slot.lock, wait=False) as held:
            if held is not None:  # Otherwise this is a copy of a repository in which the run is still at work.
                save_work(state, Checkout(workspace.origin, slot, for_agent=True), was_cut_short=True)


def save_work(state: RunState, checkout: Checkout, was_cut_short: bool) -> None:
    """If this raises, the checkout stays with the run, and the next command for the run tries again."""
    with ThreadPoolExecutor(1) as pool:
        outside_edits = pool.submit(outside.edited_since_remembered, checkout.origin, checkout.slot)
        if checkout.path.is_dir():
            _save_checkout(state, checkout, was_cut_short)
    if edited := outside_edits.result():
        state.record_outside_edits(edited)
    checkout.slot.release()


def _save_checkout(state: RunState, checkout: Checkout, was_cut_short: bool) -> None:
    start = state.record.tree
    _remove_placeholders(checkout)
    tree = _snapshot(state, checkout, start)
    has_stashes = _save_commits(state, checkout)
    state.keep_tree(tree, f"round-{state.record.round}")
    # It was stopped between `git stash` and `git stash pop`, and its next checkout will have no stash.
    if has_stashes and was_cut_short and side_work.apply_stash(checkout.worktree):
        state.keep_tree(_snapshot(state, checkout, start), f"round-{state.record.round}")
    _save_ignored_files(state, checkout)


def _remove_placeholders(checkout: Checkout) -> None:
    """If an agent is killed during a command, its sandbox leaves an empty, read-only file at each protected path."""
    for name in checkout.worktree.untracked("--exclude=/*/", "--exclude=!/.*/"):
        found = (checkout.path / name).lstat()
        if name.startswith(".") and found.st_size == 0 and found.st_mode == stat.S_IFREG | 0o444:
            (checkout.path / name).unlink()


def _snapshot(state: RunState, checkout: Checkout, start: str) -> str:
    record = state.record
    repo = checkout.origin.repo
    tree = checkout.snapshot()
    for work in side_work.in_submodules(checkout.worktree, start):
        ref = record.ref(f"submodule-{work.tree[:7]}")
        work.checkout.repo.keep(ref, work.tree, work.original.id, f"{record.number}, round {record.round}")
        tree = trees.edit(repo, tree, {work.path: work.original})
        show = f"git -C {shlex.quote(work.path)} show {ref}"
        state.add_caveat(f"The agent's edits inside the submodule {work.path} are not part of the change: `{show}`.")
    if opened := side_work.with_nested_files(checkout.worktree, start, tree, checkout.provided_paths):
        ref = record.ref(f"nested-{opened[:7]}")
        repo.keep(ref, opened, record.parent, f"{record.number}, with the files of nested repositories")
        state.add_caveat(f"The agent made a repository inside its checkout. Its files are kept: `git show {ref}`.")
    return tree


def _save_commits(state: RunState, checkout: Checkout) -> bool:
    """Keep its stashes and the branches that it has left. Return whether there was a stash."""
    stashes = side_work.stashes(checkout.worktree)
    for commit in [*stashes, *side_work.abandoned_commits(checkout.worktree)]:
        kind, show = ("stash", "git stash show -pu") if commit in stashes else ("branch", "git show")
        ref = state.record.ref(f"{kind}-{commit[:7]}")
        branches.set_ref(checkout.origin.repo, ref, commit)
        state.add_caveat(f"The agent left a {kind} in its checkout, which is kept: `{show} {ref}`.")
    return bool(stashes)


def _save_ignored_files(state: RunState, checkout: Checkout) -> None:
    record = state.record
    repo = checkout.origin.repo
    if found := ignored_files.find(checkout, Files(repo, record.tree), record.task):
        tree = trees.edit(repo, record.tree, found)
        ref = record.ref(f"ignored-{tree[:7]}")
        repo.keep(ref, tree, record.parent, f"{record.number}, with ignored files")
        state.leave_out({path: LeftOut(reason="ignored", ref=ref if found[path] else "") for path in found})
