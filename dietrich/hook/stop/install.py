"""Installs the stop hook for a repository, removes it, and tells whether the agent will run it."""

import json
import os
import shlex
import sys
import tomllib
from pathlib import Path

from dietrich.base import text
from dietrich.git import Repo
from dietrich.hook.stop.hosts import Choices, Host
from dietrich.hook.stop.settings_file import SettingsFile
from dietrich.model.settings import LONGEST_STOP_HOOK

_NAMES_IN_CODEX = {"UserPromptSubmit": "user_prompt_submit", "Stop": "stop"}
_SECONDS = {"UserPromptSubmit": 60, "Stop": LONGEST_STOP_HOOK + 60}
_CANNOT_START = {"systemMessage": "Dietrich cannot start, so nothing is checked. Run: dietrich hook status"}


def install(host: Host, repo: Repo, strict: bool) -> None:
    choices = host.choices()
    settings = SettingsFile(host.settings_file)
    is_new = not os.path.lexists(settings.path)
    call = shlex.join([sys.executable, "-P", "-m", "dietrich", "hook", "run", "stop", "--for", host.name])
    # To the agent, exit 2 means "block". So no exit code of a missing or older Dietrich may reach it.
    command = f"{call} || echo {shlex.quote(json.dumps(_CANNOT_START))}"
    for event, seconds in _SECONDS.items():
        settings.put(event, {"type": "command", "command": command, "timeout": seconds})
    settings.save()
    host.save(Choices(choices.repositories | {str(repo.common_dir): strict}, is_new or choices.made_settings_file))


def uninstall(host: Host, repo: Repo | None) -> bool:
    """The entries leave the agent's settings with the last repository. Return False if there was nothing to remove."""
    choices = host.choices()
    own = str(repo.common_dir) if repo else None
    existing = {folder: strict for folder, strict in choices.repositories.items() if Path(folder).exists()}
    others = {folder: strict for folder, strict in existing.items() if folder != own}
    if others:
        host.save(choices._replace(repositories=others))
        return own in choices.repositories
    if not choices.repositories and not _is_mentioned(host):
        return False
    settings = SettingsFile(host.settings_file)
    for event in _SECONDS:
        settings.remove(event, keep_positions=host.name == "codex")
    if choices.made_settings_file and not settings.values and not settings.path.is_symlink():
        settings.path.unlink(missing_ok=True)
    else:
        settings.save()
    host.choices_file.unlink(missing_ok=True)
    return True


def _is_mentioned(host: Host) -> bool:
    """A fault in the settings of an agent that never had the hook is none of Dietrich's business."""
    return host.settings_file.is_file() and b"dietrich hook run stop --for" in host.settings_file.read_bytes()


def fault(host: Host) -> str | None:
    """Return why the agent will not run the hook, with the remedy. This reads its settings, and starts no agent."""
    settings = SettingsFile(host.settings_file)
    reinstall = f"Run `dietrich hook install stop --for {host.name}`."
    keys = []
    for event, name in _NAMES_IN_CODEX.items():
        if not (found := settings.find(event)):
            return f"{settings.path} no longer has Dietrich's {event} hook. {reinstall}"
        outer, inner, entry = found
        python = shlex.split(entry["command"])[0]
        if not os.access(python, os.X_OK):
            return f"The hook calls {python}, which is gone. {reinstall}"
        keys.append(f"{settings.path.name}:{name}:{outer}:{inner}")
    if settings.values.get("disableAllHooks"):
        return f"`disableAllHooks` in {settings.path} switches it off. Remove that setting."
    return _fault_in_codex(host.folder / "config.toml", keys) if host.name == "codex" else None


def _fault_in_codex(file: Path, keys: list[str]) -> str | None:
    """Only the user may record their trust. Whether it is for the entry as it is now, only Codex can tell."""
    try:
        config = tomllib.loads(text.read(file)) if file.exists() else {}
    except tomllib.TOMLDecodeError as error:
        return f"{file} is not valid TOML: {error}. Fix that line."
    if config.get("features", {}).get("hooks") is False:
        return f"`features.hooks` in {file} switches it off. Remove that setting."
    states = config.get("hooks", {}).get("state", {})
    trusted = {
        key.rpartition("/")[2]
        for key, state in states.items()
        if key.startswith((f"{file.parent}/", f"{file.parent.resolve()}/"))
        if state.get("trusted_hash") and state.get("enabled", True)
    }
    if not trusted.issuperset(keys):
        return "Codex skips a hook until you trust it. Start `codex`, type /hooks, and trust Dietrich's two entries."
    return None
