"""The agents that can run the stop hook, and the repositories in which the user has asked for it.

The hook is in the user's own settings, so the agent starts it everywhere. The list of repositories lies beside those
settings, where a stranger's repository cannot put itself on it.
"""

import json
import os
from pathlib import Path
from typing import Literal, NamedTuple

from dietrich.base import text
from dietrich.base.errors import UsageError

HostName = Literal["claude", "codex"]
VERSION = 1


class Choices(NamedTuple):
    repositories: dict[str, bool]
    """The git common dir of each, and whether the hook is strict there."""
    made_settings_file: bool = False


class Host(NamedTuple):
    name: HostName
    title: str
    folder_variable: str
    settings_name: str

    @property
    def folder(self) -> Path:
        return Path(os.environ.get(self.folder_variable) or Path.home() / f".{self.name}")

    @property
    def settings_file(self) -> Path:
        return self.folder / self.settings_name

    @property
    def choices_file(self) -> Path:
        return self.folder / "dietrich-stop-hook.json"

    def choices(self) -> Choices:
        if not self.choices_file.exists():
            return Choices({})
        try:
            stored = json.loads(self.choices_file.read_bytes())
            if stored["version"] != VERSION:
                raise UsageError(f"{self.choices_file} is from a later version.", "Upgrade Dietrich.")
            repositories = {folder: choice["strict"] for folder, choice in stored["repositories"].items()}
            return Choices(repositories, stored["made-settings-file"])
        except (ValueError, LookupError, TypeError, AttributeError):
            remedy = f"Delete it, and run `dietrich hook install stop --for {self.name}` in each repository."
            raise UsageError(f"{self.choices_file} is damaged.", remedy) from None

    def save(self, choices: Choices) -> None:
        repositories = {folder: {"strict": strict} for folder, strict in choices.repositories.items()}
        stored = {"version": VERSION, "repositories": repositories, "made-settings-file": choices.made_settings_file}
        text.replace_file(self.choices_file, json.dumps(stored, indent=2) + "\n")


HOSTS: dict[str, Host] = {
    "claude": Host("claude", "Claude Code", "CLAUDE_CONFIG_DIR", "settings.json"),
    "codex": Host("codex", "Codex", "CODEX_HOME", "hooks.json"),
}
