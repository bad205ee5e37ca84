"""Finds the base of the agent's change: the files as they would be with all that others did, and nothing of its own."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.git import Entry, Files, Repo, diff, trees
from dietrich.git.command import execute
from dietrich.git.targets import Target
from dietrich.hook import pending
from dietrich.hook.stop import copies, snapshots
from dietrich.hook.stop.session import Start
from dietrich.hook.stop.snapshots import Side, Snapshot

_MAKES_A_COMMIT = re.compile(
    r"(commit|cherry-pick|revert|am)\b|[^:]*\((pick|reword|edit|squash|fixup|continue|merge)\):|.*: Merge made by"
)
"""The messages that git writes into a reflog. It does not translate them."""
_PICKS_A_COMMIT = re.compile(r"cherry-pick:|commit \(cherry-pick\):")
_MOST_REFLOG_ENTRIES = 1000
_SIDES: tuple[Side, ...] = ("ours", "theirs")


class OwnChange(NamedTuple):
    targets: list[Target]
    """There is one, unless a merge had conflicts. Then there is one for each way to decide them."""
    sides: list[Target]
    """The same candidate against each side of a merge, with the side that was merged in first."""


def tree_at(repo: Repo, start: Start) -> str:
    return (start.tree and repo.resolve(start.tree, "tree")) or repo.tree_of(start.head)


def find(repo: Repo, start: Start, now: Snapshot, foreign: list[Path]) -> OwnChange:
    """`foreign` has the roots of the worktrees whose commits are not the agent's."""
    _refuse_open_conflicts(repo, now.tree)
    tips = list(filter(None, [repo.head(), *map(repo.resolve, pending.merged_in(repo))]))
    own = {} if tips in ([], [start.head]) else _own_commits(repo, start, tips, foreign)
    sides = _latest_of_others(repo, start, tips, own)
    has_stayed = not start.is_borrowed and (not start.head or any(repo.contains(side, start.head) for side in sides))

    def target(commits: list[str], winner: Side, copied: Sequence[copies.Source] = ()) -> Target:
        base = _without_own(repo, _merge_of(repo, commits, winner), commits, own)
        if has_stayed:
            base = snapshots.merged(repo, repo.tree_of(start.head), tree_at(repo, start), base, winner)
        else:
            base = trees.edit(repo, base, _users_edits(repo, start, now.tree))
        for source in copied:
            base = snapshots.merged(repo, repo.tree_of(source.ancestor), base, repo.tree_of(source.commit), winner)
        grown = [path for path in now.left_out if path in repo.files(base)]
        return Target(next(iter(commits), None), trees.edit(repo, base, dict.fromkeys(grown)), now.tree)

    copied = _copied_from_others(repo, start, [*tips, *sides], own, foreign)
    targets = list(dict.fromkeys(target(sides, winner, copied) for winner in _SIDES))
    if copied and targets[0] != target(sides, "ours"):
        sides = [*sides, *(source.commit for source in copied)]
    return OwnChange(targets, [target([side], "ours") for side in reversed(sides)] if len(sides) > 1 else [])


def _refuse_open_conflicts(repo: Repo, tree: str) -> None:
    unmerged = {row.partition("\t")[2] for row in repo.git("ls-files", "-z", "--unmerged").fields}
    contents = Files(repo, tree).contents(sorted(unmerged))
    if conflicts := [path for path, content in contents.items() if re.search(rb"(?m)^<{7} ", content)]:
        raise Inconclusive(f"There are unresolved conflicts in {text.some(conflicts)}.", "Resolve them.")


def _own_commits(repo: Repo, start: Start, tips: list[str], foreign: list[Path]) -> dict[str, list[str]]:
    """Return the parents of each commit that the agent has made, the latest commit first.

    A new commit is the agent's unless it was fetched, or made in a foreign worktree.
    """
    is_new = (f"--max-age={int(start.time)}", "--ignore-missing")
    older = [f"^{commit}" for commit in (start.head, *start.recent_commits) if commit]
    rows = repo.git("rev-list", "--topo-order", "--parents", *is_new, *older, *tips, "--").text.splitlines()
    fetched = set(repo.git("rev-list", *is_new, "--remotes", "FETCH_HEAD", "--").text.split())
    of_others = fetched.union(*map(_made_in, foreign))
    if of_others:
        # What the agent has pushed looks like what was fetched, and only a reflog tells them apart.
        has_reflog = repo.attempt("reflog", "exists", "HEAD").code == 0
        of_others = of_others - _made_in(repo.root) if has_reflog else set()
    return {commit: parents for commit, *parents in map(str.split, rows) if commit not in of_others}


def _copied_from_others(
    repo: Repo, start: Start, merged: list[str], own: dict[str, list[str]], foreign: list[Path]
) -> list[copies.Source]:
    """Return the work of others that the agent's commits or the staged change repeat, the earliest first.

    The agent may also have written the same patch itself, so git must show a trace. That of a squash is ORIG_HEAD.
    """
    picked = _made_in(repo.root, _PICKS_A_COMMIT) if own else set()
    merged_into = repo.resolve("ORIG_HEAD")
    changes: list[tuple[str, str | None]] = [(own[commit][0], commit) for commit in own if len(own[commit]) == 1]
    if head := repo.head():
        changes.insert(0, (head, None))
    copied = []
    for parent, commit in reversed(changes):
        if commit not in picked and parent != merged_into:
            continue
        for source in copies.sources_of(repo, parent, commit, merged):
            if not _own_commits(repo, start, [source.commit], foreign):
                copied.append(source)
                break
    return copied


def _made_in(root: Path, how: re.Pattern[str] = _MAKES_A_COMMIT) -> set[str]:
    log = execute(root, "log", "-g", f"-{_MOST_REFLOG_ENTRIES}", "--no-show-signature", "--format=%H %gs", "HEAD", "--")
    entries = (row.partition(" ") for row in log.text.splitlines())
    return {commit for commit, _, message in entries if how.match(message)}


def _latest_of_others(repo: Repo, start: Start, tips: list[str], own: dict[str, list[str]]) -> list[str]:
    """Return the commits that the agent has built on or merged, and none that is an ancestor of another.

    The commit that it found on its branch counts even after an amend, a rebase or a reset.
    """
    below = [*tips, *(parent for parents in own.values() for parent in parents)]
    is_on_same_branch = not start.is_borrowed and start.branch == repo.branch()
    found = [start.head] if start.head and is_on_same_branch else []
    found = list(dict.fromkeys([*found, *(commit for commit in below if commit not in own)]))
    independent = repo.git("merge-base", "--independent", *found).text.split() if len(found) > 1 else found
    return [commit for commit in found if commit in independent]


def _merge_of(repo: Repo, commits: list[str], winner: Side) -> str:
    tree = repo.tree_of(next(iter(commits), None))
    for number, commit in enumerate(commits[1:], 1):
        ancestor = repo.ask("merge-base", commit, *commits[:number]).text
        tree = snapshots.merged(repo, repo.tree_of(ancestor), tree, repo.tree_of(commit), winner)
    return tree


def _without_own(repo: Repo, tree: str, commits: list[str], own: dict[str, list[str]]) -> str:
    """Undo those of the agent's commits that it has pushed, and pulled again below the commits of others."""
    above = set(repo.git("rev-list", *own, "--not", *commits).text.split()) if own else set()
    for commit, parents in own.items():
        if commit not in above and len(parents) == 1:
            tree = snapshots.merged(repo, repo.tree_of(commit), tree, repo.tree_of(parents[0]), "ours")
    return tree


def _users_edits(repo: Repo, start: Start, tree: str) -> dict[str, Entry | None]:
    """Return the files that were uncommitted before the turn, and that are still as they were."""
    if start.is_borrowed:
        uncommitted = diff.changed_paths(repo, repo.tree_of(repo.head()), tree)
        untouched = {path for path in uncommitted if _last_change(repo.root / path) < start.time}
    else:
        before = tree_at(repo, start)
        uncommitted = diff.changed_paths(repo, repo.tree_of(start.head), before)
        untouched = set(uncommitted).difference(diff.changed_paths(repo, before, tree))
    files = repo.files(tree)
    return {path: files.get(path) for path in untouched}


def _last_change(file: Path) -> float:
    """The removal of a file shows in the time of its folder."""
    return next(path for path in (file, *file.parents) if path.is_symlink() or path.exists()).lstat().st_ctime
