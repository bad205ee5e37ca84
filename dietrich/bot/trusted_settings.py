"""Reads the settings of a CI job. Anybody may have written the files in its checkout, so none of those counts."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from dietrich import config
from dietrich.checkouts import bare
from dietrich.git import Files, Repo
from dietrich.model.settings import Settings


def without_repository(flags: Mapping[str, Any]) -> Settings:
    return config.load(flags, lambda name: None, [])[0]


def at_commit(repo: Repo, commit: str, flags: Mapping[str, Any], folder: str, held: ExitStack) -> Settings:
    """An agent's script must come from the same commit, so that stays checked out until `held` closes."""
    files = Files(repo, repo.tree_of(commit))
    settings, _ = config.load(flags, files.text, [], folder)
    if not settings.agent_command and not any(variant.command for variant in settings.agents.values()):
        return settings
    worktree = held.enter_context(bare.checkout(repo, files.tree, commit))
    return config.load(flags, files.text, [worktree.path / folder], folder)[0]
