"""Where settings come from, and which source wins."""

import os
import re
import shlex
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_origin

from pydantic import ValidationError

from dietrich.base import text
from dietrich.base.errors import UsageError, nearest
from dietrich.base.folders import own_folders, user_folder
from dietrich.model.reserved import SETTINGS_FILE
from dietrich.model.settings import Settings, Table

PERSONAL = ("profile", "soul", "grudge")
"""A repository has no say in these."""
Read = Callable[[str], str | None]
"""Gives the text of a file in the repository, if it is there."""


@dataclass(frozen=True)
class Source:
    name: str
    values: Mapping[str, Any]
    folder: Path | None = None
    """The folder that a relative `soul` starts from. Default: the current one."""


def on_disk(root: Path) -> Read:
    return lambda name: text.read(root / name) if (root / name).is_file() else None


def load(flags: Mapping[str, Any], read: Read, places: list[Path], folder: str = "") -> tuple[Settings, dict[str, str]]:
    """The settings, and for each key that was set the name of its source. `places` hold the user's own scripts."""
    values: dict[str, Any] = {}
    origins: dict[str, str] = {}
    for source in _sources(flags, read, folder):
        given = given_by(source, places)
        for key, value in given.items():
            merge = isinstance(value, dict) and key in values
            values[key] = values[key] | value if merge else value
            origins[key] = source.name
    return Settings.model_validate(values), origins


def given_by(source: Source, places: list[Path]) -> dict[str, Any]:
    """Return the checked settings of one source, with each path made absolute: a run may be resumed from elsewhere."""
    given = checked(source.values, source.name)
    _refuse_no_break_spaces(given, source.name)
    if given.get("agent_command"):
        given["agent_command"] = _anchored(given["agent_command"], places)
    if given.get("soul"):
        given["soul"] = str((source.folder or Path.cwd()) / Path(given["soul"]).expanduser())
    for variant in given.get("agents", {}).values():
        if variant.get("command"):
            variant["command"] = _anchored(variant["command"], places)
    return given


def of_flags(flags: Mapping[str, Any], places: list[Path]) -> dict[str, Any]:
    return given_by(Source("the command line", flags), places)


def _refuse_no_break_spaces(given: Mapping[str, Any], name: str) -> None:
    """They come with a command that was copied from a page, and the shell would take its words for one."""
    commands = {
        key: given.get(key) for key in ("test", "setup", "before_test", "after_test", "notify", "agent_command")
    }
    for key, command in [
        *commands.items(),
        *given.get("checks", {}).items(),
        ("test", given.get("hook", {}).get("test")),
    ]:
        if "\xa0" in re.sub(r"'[^']*'|\"[^\"]*\"", "", command or ""):
            raise UsageError(
                f"`{key.replace('_', '-')}` in {name} holds a no-break space.", "Replace it with a plain one."
            )


def _anchored(command: str, places: list[Path]) -> str:
    """An agent starts in another checkout. Its script must still be the user's, and not the candidate's."""

    def whole(word: re.Match[str]) -> str:
        found = [folder / word[0] for folder in places if (folder / word[0]).is_file()]
        return shlex.quote(str(found[0])) if found else word[0]

    start = re.match(r"\s*[\w./-]+( +[\w./-]+(?!\S))?", command)
    end = start.end() if start else 0
    return re.sub(r"(?<!\S)[\w-]*(\.|\w/)[\w./-]+(?!\S)", whole, command[:end]) + command[end:]


def _sources(flags: Mapping[str, Any], read: Read, folder: str) -> Iterator[Source]:
    """Weakest first."""
    yield from (own := list(_file(on_disk(user_folder()), "config.toml", f"{user_folder()}/")))
    chosen = [flags.get("profile"), os.environ.get("DIETRICH_PROFILE"), *(one.values.get("profile") for one in own)]
    if profile := checked({"profile": next(filter(None, chosen), None)})["profile"]:
        yield from _file(on_disk(place := own_folders(profile)[0]), "config.toml", f"{place}/")
    for source in _of_repository(read, folder):
        table = source.values if isinstance(source.values, dict) else {"tool.dietrich": source.values}
        yield Source(source.name, {key: value for key, value in table.items() if key not in PERSONAL})
    for key, field in Settings.model_fields.items():
        if key != "version" and (value := os.environ.get(variable := f"DIETRICH_{key.upper()}")):
            is_list = get_origin(field.annotation) is list
            structured = value[0] in "[{" and (get_origin(field.annotation) in (list, dict) or field.default_factory)
            parsed = _parse(f"x = {value}", variable)["x"] if structured else value.split(",") if is_list else value
            yield Source(variable, {key: parsed})
    yield Source("the command line", flags)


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
        copied = values.keys() == {"tool"} and isinstance(values["tool"], dict)  # from a pyproject.toml
        yield Source(
            place + name, values["tool"].get("dietrich", values) if copied else values, Path(place) if place else None
        )


def _parse(content: str, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(content)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        remedy = 'Mend that line; text goes in straight quotes, as in `test = "make test"`.'
        if "\xa0" in content:
            remedy = "It holds no-break spaces; replace them with plain ones."
        elif re.search(r"(?m)^```", content):
            remedy = "Remove the ``` lines that were copied with it."
        raise UsageError(f"{name} is not valid TOML: {error}.", remedy) from None


def checked(values: Mapping[str, Any], name: str = "the command line") -> dict[str, Any]:
    """The settings of one source, by their names in the code."""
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
