"""Reads commit messages."""

from typing import NamedTuple

from dietrich.base import text
from dietrich.git.repo import Repo

MOST_MESSAGES = 20
_LOG = ("log", "--no-merges", "--no-show-signature", "--encoding=UTF-8")


class Commit(NamedTuple):
    id: str
    lines: list[str]

    def __str__(self) -> str:
        return f"{self.id[:10]} {text.one_line(self.lines[0], 72)}"


def commits(repo: Repo, tip: str, without: list[str]) -> list[Commit]:
    """Return the commits up to `tip` that the revisions in `without` do not reach, newest first and with merges."""
    options = ("--no-show-signature", "--encoding=UTF-8", "--topo-order", "-z", "--format=%H%n%B")
    log = repo.git("log", *options, tip, "--not", *without, "--")
    return [Commit(id, lines or [""]) for id, *lines in (entry.split("\n") for entry in log.fields)]


def messages(repo: Repo, since: str | None, tip: str) -> list[str]:
    """Return the last messages up to `tip`, oldest first."""
    revisions = [tip, f"^{since}"] if since else [tip]
    log = repo.git(*_LOG, f"-{MOST_MESSAGES}", "-z", "--reverse", "--format=%B", *revisions, "--")
    return [message.strip() for message in log.out.decode(errors="replace").split("\0") if message.strip()]
