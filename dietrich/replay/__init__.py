"""Stores what a command prints for a cached green verdict, so that it can be printed again without the models."""

from dietrich.git import Repo
from dietrich_adapters.hashing import digest

HOOK = ["hook", "run", "pre-commit"]


def is_plain_check(words: list[str]) -> bool:
    """Only these calls of `check` are replayed, because they can be understood without Typer."""
    return words[:1] == ["check"] and set(words[1:]) <= {"--staged", "--json"}


def is_commit_hook(words: list[str]) -> bool:
    return words in (HOOK, ["hook", "run", "--strict", "pre-commit"], [*HOOK, "--strict"])


def key_of_package_folders(repo: Repo) -> str:
    """The ledger has the latest replay's package folders under this key. They only say what is worth prefetching."""
    return f"replay/v1/package-folders/{digest(repo.root)}"
