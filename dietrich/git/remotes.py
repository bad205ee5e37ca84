"""The only code that talks to a remote. git uses its own credentials, unless `with_token` gives it one."""

import os
from base64 import b64encode
from dataclasses import replace

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.git import branches
from dietrich.git.repo import NO_HOOKS, Repo
from dietrich_adapters import secrets

_ENV = {"GIT_TERMINAL_PROMPT": "0", "DIETRICH_LANDING": "1"}


def with_token(repo: Repo, site: str, token: str) -> Repo:
    """Have fetches and pushes log in at this site, as in `https://HOST`. The token is in no file and no argument."""
    login = b64encode(f"x-access-token:{token}".encode()).decode()
    secrets.hide({"GIT_AUTH": login})
    header = f"http.{site}/.extraHeader"
    settings = (
        (header, ""),  # This drops a header that the checkout has left, because a forge refuses two.
        (header, f"Authorization: Basic {login}"),
        # These programs would inherit the token, and the project's installs may have set them up.
        ("core.fsmonitor", ""),
        ("credential.helper", ""),
    )
    return replace(repo, remote_config=settings)


def is_shallow(repo: Repo) -> bool:
    return (repo.common_dir / "shallow").exists()


def fetch(repo: Repo, remote: str, *what: str) -> str | None:
    """Return git's error message if the fetch fails."""
    return _call(repo, "fetch", "-q", "--no-tags", "--no-recurse-submodules", remote, *what)


def fetch_branches(repo: Repo, remote: str, names: list[str], as_pushed: bool = False) -> dict[str, str]:
    """Fetch the branches that begin with one of these names, and return their tips. No ref of the user's moves.

    A pattern may match nothing, so one connection, and one passphrase, also tells which of the branches exist.
    With `as_pushed` they come from the address to which the remote pushes, which may be another repository's.
    """
    source = (as_pushed and repo.config(f"remote.{remote}.pushurl")) or remote
    place = f"refs/dietrich/fetched/{os.getpid()}/"
    patterns = [f"+refs/heads/{name}*:{place}{name}*" for name in dict.fromkeys(names)]
    try:
        if fault := fetch(repo, source, "--refmap=", "--no-write-fetch-head", "--no-auto-gc", *patterns):
            raise Inconclusive(f"git could not fetch from {remote}: {fault}", "Fix that, and try again.", "forge")
        rows = repo.git("for-each-ref", "--format=%(refname) %(objectname)", place).text.splitlines()
        return {ref.removeprefix(place): tip for ref, _, tip in (row.rpartition(" ") for row in rows)}
    finally:
        branches.delete_refs(repo, place, keep=[])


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


def push(repo: Repo, remote: str, commit: str, branch: str, old: str | None) -> str | None:
    """Create a branch, or fast-forward it from `old`. Return git's message if that fails.

    The lease only adds a condition: a branch that was deleted or reset meanwhile must not be brought back.
    """
    if old and not repo.contains(commit, old):
        return f"{commit[:10]} does not build on {old[:10]}"
    lease = f"--force-with-lease=refs/heads/{branch}:{old or ''}"
    return _call(repo, "push", "-q", "--no-follow-tags", lease, remote, f"{commit}:refs/heads/{branch}")


def refusal_to_push(repo: Repo, remote: str) -> str | None:
    """Return git's message if the remote takes no push from this user. Nothing is sent."""
    return _call(repo, "push", "-q", "--dry-run", "--no-verify", remote, "HEAD:refs/heads/dietrich-trial")


def _call(repo: Repo, *words: str) -> str | None:
    env = dict(_ENV)
    for at, (key, value) in enumerate(repo.remote_config, int(repo.env.get("GIT_CONFIG_COUNT", 0))):
        env |= {f"GIT_CONFIG_KEY_{at}": key, f"GIT_CONFIG_VALUE_{at}": value, "GIT_CONFIG_COUNT": str(at + 1)}
    if repo.remote_config:  # A hook would inherit the token. The settings are read again, as an install may add one.
        repo = replace(repo, _answers={})
        words = ("-c", NO_HOOKS, *words)
    done = repo.attempt(*words, env=env, start_new_session=False)  # ssh asks for a passphrase on the terminal.
    return text.one_line(done.errors, 300) or f"exit {done.code}" if done.code else None
