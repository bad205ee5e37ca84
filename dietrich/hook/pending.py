"""Finds the changes that git is about to commit or push."""

import os
import sys
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from dietrich.git import Repo, targets, trees
from dietrich.git.targets import Target
from dietrich.hook import Name


def leave_pre_commits_environment() -> None:
    """Deactivate the virtual environment that pre-commit made for Dietrich, because it is not the project's."""
    if os.environ.get("VIRTUAL_ENV") == sys.prefix and any(Path(sys.prefix).glob(".install_state_v*")):
        del os.environ["VIRTUAL_ENV"]
        os.environ["PATH"] = os.environ["PATH"].removeprefix(f"{sys.prefix}/bin:")


def changes(repo: Repo, hook: Name, remote: str) -> Iterable[tuple[str, Target]]:
    """Return each change with the ref that it is pushed to. A commit has no such ref."""
    if hook == "pre-commit":
        return [("", _pending_commit(repo))]
    return _pending_pushes(repo, remote, [] if sys.stdin.isatty() else sys.stdin.read().splitlines())


def _pending_commit(repo: Repo) -> Target:
    """Read the index that git gives the hook. Only that one holds what `commit -a` or `commit PATH` will commit."""
    parent = repo.resolve("HEAD^") if _is_amending() else repo.head()
    return Target(parent, repo.tree_of(parent), trees.staged(repo))


def _is_amending() -> bool:
    """Look at git's command line, because git does not tell a hook about --amend."""
    import psutil

    try:
        words = next((line for process in psutil.Process().parents() if "commit" in (line := process.cmdline())), [])
    except psutil.Error:
        return False
    return any(
        len(word) > 3 and "--amend".startswith(word) and not previous.endswith("m")
        for previous, word in pairwise(words)
    )


def _pending_pushes(repo: Repo, remote: str, lines: list[str]) -> Iterator[tuple[str, Target]]:
    """Yield each pushed tip that the remote lacks, compared with the last commit that the remote has."""
    env = os.environ
    # pre-commit consumes stdin, and passes the refs in variables instead.
    if not lines and (tip := env.get("PRE_COMMIT_TO_REF") or env.get("PRE_COMMIT_LOCAL_BRANCH")):
        lines = [f"- {tip} {env.get('PRE_COMMIT_REMOTE_BRANCH', tip)} {env.get('PRE_COMMIT_FROM_REF', '0')}"]
        remote = env.get("PRE_COMMIT_REMOTE_NAME", remote)
    remote_refs = f"--remotes={remote}" if repo.config(f"remote.{remote}.url") else "--remotes"
    seen = set()
    for *_, local, name, old in (line.split() for line in lines if len(line.split()) >= 4):
        if not local.strip("0") or not (commit := repo.resolve(local)):
            continue  # The push deletes a ref, or it is a tag that points to no commit.
        if old.strip("0") and (remote_tip := repo.resolve(old)):
            parent = repo.attempt("merge-base", remote_tip, commit).text or None
        else:
            listed = repo.git("rev-list", "--boundary", "--topo-order", commit, "--not", remote_refs).text.split()
            parent = next((row[1:] for row in listed if row.startswith("-")), None) if listed else commit
        if parent != commit and (parent, commit) not in seen:
            seen.add((parent, commit))
            yield name, targets.between(repo, parent, commit)
