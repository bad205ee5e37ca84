"""Remembers that the user has agreed to do without the sandbox in this repository."""

from dietrich.base import text
from dietrich.git import Repo

NAME = "dietrich/unconfined"
_FORMAT = "1"


def given(repo: Repo) -> str:
    """Return what it was given for: `machine` while no sandbox starts, `suite` always, or else nothing."""
    file = repo.common_dir / NAME
    version, _, what = (text.read(file) if file.exists() else "").strip().partition(" ")
    return what if version == _FORMAT else ""


def give(repo: Repo, what: str) -> None:
    file = repo.common_dir / NAME
    file.parent.mkdir(exist_ok=True)
    text.replace_file(file, f"{_FORMAT} {what}\n")
