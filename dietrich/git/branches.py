"""The only code that makes a commit in the user's name, or moves a branch of theirs."""

import os
import shutil
from contextlib import suppress
from typing import Any

from dietrich.base import text
from dietrich.git import diff, letter_case
from dietrich.git.command import Output
from dietrich.git.repo import NO_HOOKS, Repo
from dietrich.git.rollback import Rollback
from dietrich_adapters.secrets import scrub

_NO_HOOKS_OR_GC = ("-c", NO_HOOKS, "-c", "gc.auto=0", "-c", "maintenance.auto=false")
_SPARE_BYTES = 1 << 20


def ref(branch: str | None) -> str:
    """Return the full name of a branch. None stands for a detached HEAD."""
    return f"refs/heads/{branch}" if branch else "HEAD"


def commit(repo: Repo, tree: str, parents: list[str], message: str) -> str:
    sign = repo.config("commit.gpgSign", "bool") == "true"
    stripped = repo.git("stripspace", stdin=scrub(message).encode(errors="replace")).out
    args = ["-c", "i18n.commitEncoding=UTF-8", "commit-tree"]
    if sign:  # `commit-tree` ignores commit.gpgSign.
        args.append("-S")
    for parent in parents:
        args += ["-p", parent]
    # To sign, git stays on the terminal, because it may have to ask for a passphrase.
    done = repo.attempt(*args, tree, stdin=stripped, start_new_session=not sign)
    if done.code:
        raise done.error("git could not make the commit", "Fix that, then run `dietrich resume`.")
    repo.remembered(("tree", done.text), lambda: tree)
    return done.text


def set_ref(repo: Repo, ref: str, commit: str) -> None:
    repo.git(*_NO_HOOKS_OR_GC, "update-ref", "-m", "dietrich", ref, commit)


def delete_refs(repo: Repo, pattern: str, keep: list[str]) -> None:
    refs = [ref for ref in repo.git("for-each-ref", "--format=%(refname)", pattern).text.split() if ref not in keep]
    if refs:
        repo.git(*_NO_HOOKS_OR_GC, "update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in refs).encode())


def obstacle(repo: Repo, branch: str | None, old: str, new: str) -> str | None:
    """Return why a move of the branch could harm the user's work, if it could. `new` is a commit or a tree."""
    if repo.resolve(ref(branch)) != old or (not branch and repo.branch()):
        return "it is no longer where the run began"
    if operation := repo.operation():
        return f"a `git {operation}` is in progress"
    if branch != repo.branch():
        return None
    changes = diff.changes(repo, repo.tree_of(old), repo.tree_of(new))
    # git itself would overlook an unstaged deletion, and bring the file back.
    if clash := sorted(repo.dirty_paths(among={path for change in changes for path in change.paths})):
        return f"you have uncommitted work in {text.some(clash)}, which you would have to commit or stash first"
    if locked := _unwritable(repo, [path for change in changes for path in change.paths]):
        return f"you may not write in {text.some(locked)}"
    if shutil.disk_usage(repo.root).free < sum(change.size for change in changes) + _SPARE_BYTES:
        return "the disk is full"
    return None


def _unwritable(repo: Repo, paths: list[str]) -> list[str]:
    """git replaces a file through its folder. Where it may not delete one, it would only warn."""
    folders = {next(parent for parent in (repo.root / path).parents if parent.is_dir()) for path in paths}
    return sorted(f"{folder.relative_to(repo.root)}/" for folder in folders if not os.access(folder, os.W_OK | os.X_OK))


def fast_forward(repo: Repo, branch: str | None, old: str, new: str, lock: int | None) -> str | None:
    """Move the branch, or a detached HEAD. If that could harm the user's work, return the reason instead.

    git inherits the lock, so the next run to land waits for git even if this process is killed.
    """
    options: dict[str, Any] = {"pass_fds": [lock] if lock else [], "env": {"GIT_REFLOG_ACTION": "dietrich"}}
    if reason := obstacle(repo, branch, old, new):
        return reason
    if branch != repo.branch():  # `git fetch` refuses to move a branch that is checked out elsewhere.
        flags = ["-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"]
        moved = repo.attempt(*_NO_HOOKS_OR_GC, "fetch", *flags, ".", f"{new}:refs/heads/{branch}", **options)
        return "it is checked out elsewhere" if "checked out" in moved.errors else _refusal(moved)
    flags = ["-q", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures", "--no-squash"]
    with Rollback(repo, old, new) as rollback:
        moved = repo.attempt(*_NO_HOOKS_OR_GC, "-c", f"branch.{branch}.mergeOptions=", "merge", *flags, new, **options)
        if not moved.code or repo.head() == new:
            _correct_case(repo, rollback.paths, new)
            return None
        rollback.restore()
        _correct_case(repo, rollback.paths, old)
    return _refusal(moved)


def _correct_case(repo: Repo, changed: list[str], commit: str) -> None:
    """On a disk that ignores case, git does not rename a folder that also holds untracked files."""
    if renamed := letter_case.with_several_spellings(changed):
        with suppress(OSError):  # For git, the checkout is right under either name.
            letter_case.correct(repo.root, repo.files(commit), only=renamed)


def _refusal(moved: Output) -> str | None:
    return f"git says: {text.one_line(moved.errors, 200).rstrip('.')}" if moved.code else None
