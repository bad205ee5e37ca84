"""Reads commit messages."""

from dietrich.base import text
from dietrich.git.repo import Repo

_LOG = ("log", "--no-merges", "--no-show-signature", "--encoding=UTF-8")


def messages(repo: Repo, since: str | None, tip: str, most: int = 20) -> list[str]:
    """Return the last messages up to `tip`, oldest first."""
    log = repo.git(*_LOG, f"-{most}", "-z", "--reverse", "--format=%B", tip, *([f"^{since}"] if since else []), "--")
    return [message.strip() for message in text.decode(log.out.replace(b"\0", b"\f")).split("\f") if message.strip()]


def has_line(repo: Repo, tip: str, line: str) -> bool:
    """Tell whether the message of any commit up to `tip` holds this line."""
    return bool(repo.resolve(tip) and repo.git(*_LOG, "-1", "--format=%H", "-F", f"--grep={line}", tip, "--").text)
