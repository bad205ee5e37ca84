"""The only code that talks to a remote. git uses the credentials that it has; it gets no forge token."""

from dietrich.base import text
from dietrich.git.repo import Repo

_UNASKED = {"GIT_TERMINAL_PROMPT": "0", "DIETRICH_LANDING": "1"}


def is_shallow(repo: Repo) -> bool:
    return (repo.common_dir / "shallow").exists()


def fetch(repo: Repo, remote: str, *what: str) -> str | None:
    """Says why not, if it fails."""
    done = repo.attempt("fetch", "-q", "--no-tags", "--no-recurse-submodules", remote, *what, env=_UNASKED)
    return text.one_line(done.errors, 300) if done.code else None


def obtain(repo: Repo, remote: str, commit: str, ref: str | None = None) -> str | None:
    """A server may refuse a bare id, and give the commit under a ref. A whole clone is never made shallow."""
    fault = None
    for name in filter(None, (commit, ref)):
        if not repo.resolve(commit):
            fault = fetch(repo, remote, *(["--depth=1"] if is_shallow(repo) else []), name)
    return None if repo.resolve(commit) else fault or f"{commit[:10]} is gone"


def push_new(repo: Repo, remote: str, commit: str, branch: str) -> str | None:
    """Only to a branch that is not there yet, or is at this commit already."""
    lease = f"--force-with-lease=refs/heads/{branch}:"
    done = repo.attempt("push", "-q", "--no-follow-tags", lease, remote, f"{commit}:refs/heads/{branch}", env=_UNASKED)
    return text.one_line(done.errors, 300) if done.code else None
