"""Reads the files that hold settings, and notes what each held, so that a later command can tell if one has changed."""

from collections.abc import Mapping
from pathlib import Path

from dietrich.base import text
from dietrich_adapters.hashing import digest

stamps: dict[str, str] = {}
"""A digest of each file that this process has looked for, by its path."""


def read(file: Path) -> str | None:
    """Return None if the file is missing."""
    content = text.read(file) if file.is_file() else None
    stamps[str(file)] = digest(content, file.parent.is_dir())  # A profile needs its folder, but no file in it.
    return content


def are_unchanged(earlier: Mapping[str, str]) -> bool:
    for path in earlier:
        read(Path(path))
    return earlier.items() <= stamps.items()
