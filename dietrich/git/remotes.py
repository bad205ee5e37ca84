"""The only code that talks to a remote. git uses its own credentials, and gets no forge token."""

from dietrich.base import text
from dietrich.git.repo import Repo

_ENV = {"GIT_TERMINAL_PROMPT": "0", "DIETRICH_LANDING": "1"}


def is_shallow(repo: Repo) -> bool:
    return (repo.common_dir / "shallow").exists()


def fetch(repo: Repo, remote: str, *what: str) -> str | None:
    """Return git's error message if the fetch fails."""
    done = repo.attempt("fetch", "-q", "--no-tags", "--no-recurse-submodules", remote, *what, env=_ENV)
    return text.one_line(done.errors, 300) if done.code else None


def fetch_commit(repo: Repo, remote: str, commit: str, ref: str | None = None) -> str | None:
    """Fetch a commit if it is missing, and return the reason if that fails.

    A server may refuse a bare id but serve the commit under `ref`. A full clone is never made shallow.
    """
    fault = None
    depth = ["--depth=1"] if is_shallow(repo) else []
    for name in filter(None, (commit, ref)):
        if not repo.resolve(commit):
            fault = fetch(repo, remote, *depth, name)
    return None if repo.resolve(commit) else fault or f"{commit[:10]} is gone"


def push_new(repo: Repo, remote: str, commit: str, branch: str) -> str | None:
    """Push to a branch that does not exist yet or is already at this commit. Return git's message if that fails."""
    lease = f"--force-with-lease=refs/heads/{branch}:"
    words = ["push", "-q", "--no-follow-tags", lease, remote, f"{commit}:refs/heads/{branch}"]
    done = repo.attempt(*words, env=_ENV, start_new_session=False)  # ssh asks for a passphrase on the terminal.
    return text.one_line(done.errors, 300) if done.code else None
