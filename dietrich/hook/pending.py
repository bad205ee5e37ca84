"""Finds the changes that git is about to commit or push, with each base that they are judged against."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from dietrich.git import Repo, targets, trees
from dietrich.git.targets import Target
from dietrich.hook import Name
from dietrich.model.verdict import Finding, Verdict

_MAIN_BRANCHES = ("main", "master")
_ON_BOTH_SIDES = "Each side of the merge already had some of this, so it does not count as red."


def leave_pre_commits_environment() -> None:
    """Deactivate the virtual environment that pre-commit made for Dietrich, because it is not the project's."""
    if os.environ.get("VIRTUAL_ENV") == sys.prefix and any(Path(sys.prefix).glob(".install_state_v*")):
        del os.environ["VIRTUAL_ENV"]
        os.environ["PATH"] = os.environ["PATH"].removeprefix(f"{sys.prefix}/bin:")


def changes(repo: Repo, hook: Name, remote: str) -> Iterable[tuple[str, list[Target]]]:
    """Return each change with the ref that it is pushed to. A commit has no such ref.

    A merge is a change to each of its sides, and the side that was merged in comes first.
    """
    if hook != "pre-push":
        return [("", _pending_commit(repo))]
    return _pending_pushes(repo, remote, [] if sys.stdin.isatty() else sys.stdin.read().splitlines())


def _pending_commit(repo: Repo) -> list[Target]:
    """Read the index that git gives the hook. Only that one holds what `commit -a` or `commit PATH` will commit."""
    if _is_amending():
        parents = repo.git("rev-parse", "HEAD^@").text.split()
    else:
        parents = list(filter(None, [repo.head(), *map(repo.resolve, merged_in(repo))]))
    tree = trees.staged(repo)
    if not parents:
        return [Target(None, repo.empty_tree, tree)]
    return [Target(parent, repo.tree_of(parent), tree) for parent in reversed(parents)]


def merged_in(repo: Repo) -> list[str]:
    """While pre-merge-commit runs, git has not yet written MERGE_HEAD, and only its variables name the other side."""
    file = repo.git_dir / "MERGE_HEAD"
    if file.exists():
        return file.read_text().split()
    return [name.removeprefix("GITHEAD_") for name in os.environ if name.startswith("GITHEAD_")]


def _is_amending() -> bool:
    """Look at git's command line, because git does not tell a hook about --amend."""
    import psutil

    try:
        words = next((line for process in psutil.Process().parents() if "commit" in (line := process.cmdline())), [])
    except (psutil.Error, SystemError):  # On macOS, psutil may report a refusal as a SystemError.
        return False
    return any(
        len(word) > 3 and "--amend".startswith(word) and not previous.endswith("m")
        for previous, word in pairwise(words)
    )


def _pending_pushes(repo: Repo, remote: str, lines: list[str]) -> Iterator[tuple[str, list[Target]]]:
    """Yield each pushed tip that the remote lacks, compared with the last commits that the remote has."""
    env = os.environ
    # pre-commit consumes stdin, and passes the refs in variables instead.
    if not lines and (tip := env.get("PRE_COMMIT_TO_REF") or env.get("PRE_COMMIT_LOCAL_BRANCH")):
        lines = [f"- {tip} {env.get('PRE_COMMIT_REMOTE_BRANCH', tip)} {env.get('PRE_COMMIT_FROM_REF', '0')}"]
        remote = env.get("PRE_COMMIT_REMOTE_NAME", remote)
    remote = remote if repo.config(f"remote.{remote}.url") else "*"
    seen = set()
    for *_, local, name, old in (line.split() for line in lines if len(line.split()) >= 4):
        if not local.strip("0") or not (commit := repo.resolve(local)):
            continue  # The push deletes a ref, or it is a tag that points to no commit.
        bases = _bases(repo, remote, name, commit, repo.resolve(old) if old.strip("0") else None)
        if bases and (commit, *bases) not in seen:
            seen.add((commit, *bases))
            yield name, [targets.between(repo, base, commit) for base in bases]


def _bases(repo: Repo, remote: str, ref: str, commit: str, old_tip: str | None) -> Sequence[str | None]:
    """Return the latest published commits below this one: none if it is published itself, and None for no history."""
    own = [old_tip] if old_tip else []
    of_upstream = (repo.resolve(f"refs/remotes/upstream/{branch}") for branch in ("HEAD", *_MAIN_BRANCHES))
    published = [*own, *filter(None, of_upstream)]
    has_merges = own and repo.git("rev-list", "-1", "--merges", commit, "--not", *own).text
    # What is on a side branch may be unfinished, so it is judged again when it goes straight on to the main one.
    if not old_tip or not _is_main(repo, remote, ref) or has_merges:
        published.append(f"--remotes={remote}")
    listed = repo.git("rev-list", "--boundary", commit, "--not", *published).text.split()
    if not (boundary := [row[1:] for row in listed if row.startswith("-")]):
        return [None] if listed else []
    latest = repo.git("merge-base", "--independent", *boundary).text.split()
    return sorted(latest, key=lambda base: base == old_tip)


def _is_main(repo: Repo, remote: str, ref: str) -> bool:
    branch = ref.removeprefix("refs/heads/")
    default = repo.attempt("symbolic-ref", "-q", f"refs/remotes/{remote}/HEAD").text
    return branch in _MAIN_BRANCHES or default == f"refs/remotes/{remote}/{branch}"


def judge_against_each(
    targets: Sequence[Target], judge: Callable[[Target], Verdict], stops: Callable[[Verdict], bool]
) -> Verdict:
    """A merge has more than one base, and a fault is new only if it shows against each of them."""
    verdicts = []
    for target in targets:
        verdicts.append(verdict := judge(target))
        if not stops(verdict):
            return verdict
    first = verdicts[0]
    faults = [{_fault(finding) for finding in verdict.findings if finding.status == "red"} for verdict in verdicts]
    if not all(faults) or set.intersection(*faults):
        return first
    findings = [finding.but(status="needs-you") if finding.status == "red" else finding for finding in first.findings]
    return first.but(findings=findings).plus().with_notes(_ON_BOTH_SIDES)


def _fault(finding: Finding) -> tuple[str, str | None]:
    """Failing tests are not told apart, because a run may stop at the first of them."""
    return finding.rule, None if finding.tests else finding.path
