"""Tells a manifest's parts apart: what its lock file and its build depend on, and its test settings."""

import configparser
import json
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from dietrich_adapters.ecosystems.files import name_of, parse_manifest, value_at


class ManifestCheck(NamedTuple):
    """How to find out offline whether a lock file fits its manifests, or whether a package builds."""

    file: str
    """The name of the lock file, or of the manifest that makes a folder a package. The commands run beside it."""
    reads: Mapping[str, str]
    """The names of the manifests, each with the dotted keys that matter. With no keys, all of the file matters.

    Names and keys may have wildcards.
    """
    commands: tuple[str, ...] = ()
    """The first that can work decides, by its exit code. None of them changes a tracked file."""
    update: str = ""
    """The command that brings the lock file up to date."""
    lacks: str = ""
    """A regular expression for what the commands print if they would have to download something."""
    only_with: str = ""
    """A dotted key without which `file` describes no package that is built."""

    def is_manifest(self, path: str) -> bool:
        return any(fnmatchcase(name_of(path), name) for name in self.reads)

    def is_declared_in(self, text: str) -> bool:
        return value_at(parse_manifest(self.file, text), *self.only_with.split(".")) is not None

    def read_from(self, path: str, text: str) -> object:
        """Return the part of a manifest that matters."""
        keys = next(keys for name, keys in self.reads.items() if fnmatchcase(name_of(path), name)).split()
        return _values(_parse(path, text), keys, "") if keys else text


def _parse(path: str, text: str) -> dict[str, Any]:
    if not path.endswith(".cfg"):
        return parse_manifest(path, text)
    parser = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error):
        parser.read_string(text)
    return {section: dict(parser.items(section)) for section in parser.sections()}


def _values(table: dict[str, Any], keys: list[str], prefix: str) -> dict[str, object]:
    found: dict[str, object] = {}
    for name, value in table.items():
        if any(fnmatchcase(prefix + name, key) for key in keys):
            found[prefix + name] = value
        elif isinstance(value, dict):
            found |= _values(value, keys, f"{prefix}{name}.")
    return found


def with_settings_of(name: str, source: bytes, tests: bytes, keys: str) -> bytes:
    """Return `source`, with the values that `tests` has for these dotted keys."""
    ours = parse_manifest(name, source.decode("utf-8-sig", errors="replace"))
    theirs = parse_manifest(name, tests.decode("utf-8-sig", errors="replace"))
    paths = [key.split(".") for key in keys.split()]
    differing = [path for path in paths if value_at(ours, *path) != value_at(theirs, *path)]
    if not differing or not ours:
        return source
    for *parents, last in differing:
        table = ours
        for parent in parents:
            if not isinstance(table.get(parent), dict):
                table[parent] = {}
            table = table[parent]
        table.pop(last, None)
        if (value := value_at(theirs, *parents, last)) is not None:
            table[last] = value
    if name.endswith(".json"):
        return json.dumps(ours, indent=2).encode()
    import tomlkit

    return tomlkit.dumps(ours).encode()
