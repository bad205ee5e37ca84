"""Reads the sources of settings, and merges them in order of precedence."""

import os
import posixpath
import re
import shlex
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_origin

from pydantic import ValidationError

from dietrich.base import text
from dietrich.base.errors import UsageError, nearest
from dietrich.base.folders import own_folders, user_folder
from dietrich.git import Files, Repo
from dietrich.git.listing import SYMLINK
from dietrich.model.reserved import SETTINGS_FILE
from dietrich.model.settings import Settings, Table
from dietrich_adapters import secrets

COMMAND_LINE = "the command line"
CALLED_BY_AGENT = "DIETRICH_CALLED_BY_AGENT"
SETTINGS_TREE = "DIETRICH_SETTINGS_TREE"
"""The MCP server sets these two for its commands. The second is the tree before a change that may have commits."""
_BY_AGENT = "DIETRICH_AGENT_COMMAND"  # This variable also sets `agent`.
PERSONAL = ("profile", "soul", "grudge", "sandbox-hidden", "sandbox_hidden")
"""These settings are ignored in a repository's files."""
_OPEN_THE_SANDBOX = (
    "sandbox_kind", "sandbox_network", "sandbox_ports", "sandbox_writable", "sandbox_readable", "pass_env",
    "agent_network", "agent_commands", "notify",
)  # fmt: skip
_WEAKEN_THE_SANDBOX = ("sandbox", *_OPEN_THE_SANDBOX, "agent_command", "agents")
"""These are ignored there too, if the user has asked for the sandbox."""
Read = Callable[[str], str | None]
"""Returns the text of a file in the repository, or None if it is missing."""


@dataclass(frozen=True)
class Source:
    name: str
    values: Mapping[str, Any]
    folder: Path | None = None
    """The folder that a relative `soul` starts from. Default: the current one."""
    is_repositorys: bool = False


def on_disk(root: Path) -> Read:
    return lambda name: text.read(root / name) if (root / name).is_file() else None


def is_called_by_agent() -> bool:
    """Tell whether this command serves a call over MCP. The working tree is then an agent's work."""
    return bool(os.environ.get(CALLED_BY_AGENT))


def trusted_files(repo: Repo, for_agent: bool = False) -> Files | None:
    """Return the committed files if only their settings count. `for_agent` says that an agent began the run."""
    if not (for_agent or is_called_by_agent()):
        return None
    return Files(repo, os.environ.get(SETTINGS_TREE) or repo.tree_of(repo.head()))


def in_repository(repo: Repo, for_agent: bool = False) -> Read:
    files = trusted_files(repo, for_agent)
    return in_tree(files) if files else on_disk(repo.root)


def in_tree(files: Files) -> Read:
    def read(name: str) -> str:
        if name in files.paths and files.paths[name].mode == SYMLINK:
            name = posixpath.normpath(posixpath.join(posixpath.dirname(name), files.text(name)))
        return files.text(name)

    return read


def ignored_edits(repo: Repo, tree: str, folder: str) -> list[str]:
    """Return a sentence for the user if the settings on disk, in this folder or above it, are not the tree's."""

    def is_same(place: str) -> bool:
        with suppress(UsageError):
            used = _of_repository(in_tree(Files(repo, tree)), place)
            return list(used) == list(_of_repository(on_disk(repo.root), place))
        return False

    parts = Path(folder).parts
    if all(is_same("/".join(parts[:depth])) for depth in range(len(parts) + 1)):
        return []
    return [
        f"An edit to the settings in {SETTINGS_FILE} or pyproject.toml was ignored. For a call over MCP, only those "
        "count that were committed before the change. If the edit is yours, commit it first."
    ]


def load(flags: Mapping[str, Any], read: Read, places: list[Path], folder: str = "") -> tuple[Settings, dict[str, str]]:
    """Return the settings, and the source of each key that was set. The user's scripts are looked up in `places`."""
    values: dict[str, Any] = {}
    origins: dict[str, str] = {}
    sources = [(source, _values_of(source, places)) for source in _sources(flags, read, folder)]
    wishes = [given["sandbox"] for source, given in sources if "sandbox" in given and not source.is_repositorys]
    for source, given in sources:
        if source.is_repositorys and wishes and wishes[-1]:
            for key in _remove_what_weakens_the_sandbox(given):
                origins.setdefault(key, f"default; with your `sandbox`, {source.name} cannot set this")
        if source.is_repositorys and given.pop("include_unpushed", None):
            origins.setdefault("include_unpushed", f"default; only you can set this, and not {source.name}")
        for key, value in given.items():
            merge = isinstance(value, dict) and key in values
            values[key] = values[key] | value if merge else value
            origins[key] = source.name
    settings = Settings.model_validate(values)
    for variant in settings.agents.values():
        secrets.hide(variant.environment)
    return settings, origins


def not_from_files(origins: Mapping[str, str]) -> dict[str, str]:
    for_any = (COMMAND_LINE, _BY_AGENT)
    return {name: origin for name, origin in origins.items() if origin in (*for_any, f"DIETRICH_{name.upper()}")}


def _remove_what_weakens_the_sandbox(given: dict[str, Any]) -> list[str]:
    if "agent_command" in given and given["agent"] == "command":
        del given["agent"]
    return [key for key in _WEAKEN_THE_SANDBOX if given.pop(key, None) is not None]


def _values_of(source: Source, places: list[Path]) -> dict[str, Any]:
    """Validate one source. Make each path absolute, because a run may be resumed from another folder."""
    given = _validate(source.values, source.name)
    _refuse_no_break_spaces(given, source.name)
    if given.get("agent_command"):
        given["agent_command"] = _with_absolute_script(given["agent_command"], places)
    if given.get("soul"):
        given["soul"] = str((source.folder or Path.cwd()) / Path(given["soul"]).expanduser())
    for variant in given.get("agents", {}).values():
        if variant.get("command"):
            variant["command"] = _with_absolute_script(variant["command"], places)
    return given


def of_flags(flags: Mapping[str, Any], places: list[Path]) -> dict[str, Any]:
    """Return the settings that these flags change in a stored run, whose own may be a repository's."""
    given = _values_of(_of_command_line(flags), places)
    if given.get("sandbox"):
        of_user, _ = load(flags, lambda name: None, places)
        return of_user.model_dump(include=set(_OPEN_THE_SANDBOX)) | given
    return given


def _of_command_line(flags: Mapping[str, Any]) -> Source:
    """Whoever gives `--sandbox-kind` alone expects a sandbox."""
    is_implied = any(name.startswith("sandbox_") for name in flags)
    return Source(COMMAND_LINE, {"sandbox": True, **flags} if is_implied else flags)


def _refuse_no_break_spaces(given: Mapping[str, Any], name: str) -> None:
    """A command copied from a web page may contain no-break spaces, and the shell does not split words at them."""
    keys = ("test", "setup", "before_test", "after_test", "notify", "agent_command")
    commands = [(key, given.get(key)) for key in keys]
    commands += given.get("checks", {}).items()
    commands.append(("test", given.get("hook", {}).get("test")))
    for key, command in commands:
        if "\xa0" in re.sub(r"'[^']*'|\"[^\"]*\"", "", command or ""):
            cause = f"`{key.replace('_', '-')}` in {name} holds a no-break space."
            raise UsageError(cause, "Replace it with a plain one.")


def _with_absolute_script(command: str, places: list[Path]) -> str:
    """Make the script's path absolute. An agent starts in another checkout, but must run the user's copy."""

    def absolute(word: re.Match[str]) -> str:
        found = [folder / word[0] for folder in places if (folder / word[0]).is_file()]
        return shlex.quote(str(found[0])) if found else word[0]

    start = re.match(r"\s*[\w./-]+( +[\w./-]+(?!\S))?", command)
    end = start.end() if start else 0
    return re.sub(r"(?<!\S)[\w-]*(\.|\w/)[\w./-]+(?!\S)", absolute, command[:end]) + command[end:]


def _sources(flags: Mapping[str, Any], read: Read, folder: str) -> Iterator[Source]:
    """Yield the sources from the lowest precedence to the highest."""
    user = list(_file(on_disk(user_folder()), "config.toml", f"{user_folder()}/"))
    yield from user
    in_files = [source.values.get("profile") for source in user]
    chosen = [flags.get("profile"), os.environ.get("DIETRICH_PROFILE"), *in_files]
    if profile := _validate({"profile": next(filter(None, chosen), None)})["profile"]:
        profile_folder = own_folders(profile)[0]
        yield from _file(on_disk(profile_folder), "config.toml", f"{profile_folder}/")
    for source in _of_repository(read, folder):
        table = source.values if isinstance(source.values, dict) else {"tool.dietrich": source.values}
        shared = {key: value for key, value in table.items() if key not in PERSONAL}
        yield Source(source.name, shared, is_repositorys=True)
    yield from _of_environment()
    yield _of_command_line(flags)


def _of_environment() -> Iterator[Source]:
    for key, field in Settings.model_fields.items():
        variable = f"DIETRICH_{key.upper()}"
        value: Any = os.environ.get(variable)
        if key == "version" or not value:
            continue
        container = get_origin(field.annotation)
        if value[0] in "[{" and (container in (list, dict) or field.default_factory):
            value = _parse(f"x = {value}", variable)["x"]
        elif container is list:
            value = value.split(",")
        yield Source(variable, {key: value})


def _of_repository(read: Read, folder: str) -> Iterator[Source]:
    for prefix in dict.fromkeys(["", f"{folder}/" if folder else ""]):
        project = read(f"{prefix}pyproject.toml") or ""
        if re.search(r"(?m)^[ \t]*(\[\s*)?(tool\.)?dietrich\s*[].=]", project):
            table = _parse(project, f"{prefix}pyproject.toml").get("tool", {}).get("dietrich", {})
            yield Source(f"{prefix}pyproject.toml", table)
        yield from _file(read, f"{prefix}{SETTINGS_FILE}")


def _file(read: Read, name: str, place: str = "") -> Iterator[Source]:
    if content := read(name):
        values = _parse(content, place + name)
        if values.keys() == {"tool"} and isinstance(values["tool"], dict):  # It was copied from a pyproject.toml.
            values = values["tool"].get("dietrich", values)
        yield Source(place + name, values, Path(place) if place else None)


def _parse(content: str, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(content)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        remedy = 'Fix that line; text goes in straight quotes, as in `test = "make test"`.'
        if "\xa0" in content:
            remedy = "It contains no-break spaces; replace them with plain ones."
        elif re.search(r"(?m)^```", content):
            remedy = "Remove the ``` lines that were copied with it."
        raise UsageError(f"{name} is not valid TOML: {error}.", remedy) from None


def _validate(values: Mapping[str, Any], name: str = COMMAND_LINE) -> dict[str, Any]:
    """Validate the settings of one source, and return them under their field names."""
    try:
        given = Settings.model_validate(values).model_dump(exclude_unset=True)
        return ({"agent": "command"} if "agent_command" in given else {}) | given
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(str(part) for part in fault["loc"]).replace("_", "-")
        if fault["type"] == "extra_forbidden":
            tables = Table.__subclasses__() if len(fault["loc"]) > 1 else [Settings]
            known = [str(field.alias) for table in tables for field in table.model_fields.values()]
            remedy = nearest(str(fault["loc"][-1]), known, "`dietrich config` lists the settings.")
            raise UsageError(f"Unknown setting `{key}` in {name}.", remedy) from None
        if key == "version":
            raise UsageError(f"{name} is in a format that this version cannot read.", "Upgrade Dietrich.") from None
        reason = fault["msg"].lower()
        if fault["type"] == "string_pattern_mismatch":
            reason = "it has characters that do not belong there" if fault["input"].strip() else "it is empty"
        cause = f"`{key}` in {name} cannot be {text.one_line(repr(fault['input']), 60)}: {reason}."
        raise UsageError(cause, "Correct it or leave it out.") from None
