"""Compares names with those on a disk that ignores letter case, as a Mac's does. git sees no difference there."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from dietrich.git.listing import with_folders


def is_ignored_at(folder: Path) -> bool:
    """The folder must exist, and have a letter in its name."""
    return folder.with_name(folder.name.swapcase()).exists()


def with_several_spellings(paths: Iterable[str]) -> set[str]:
    """Return the files and folders among the paths that differ from another only in case."""
    places = {place for path in paths for place in with_folders(path)}
    spellings = Counter(map(str.casefold, places))
    return {place for place in places if spellings[place.casefold()] > 1}


def misspelt(root: Path, paths: Iterable[str]) -> dict[str, str]:
    """Map each file or folder of the paths that the disk has in another case to its name there.

    Where the paths have both `Docs` and `docs`, the disk can have only one, and either is right.
    """
    wanted: dict[str, dict[str, str]] = defaultdict(dict)
    for place in {place for path in paths for place in with_folders(path)}:
        folder, _, name = place.rpartition("/")
        wanted[folder.casefold()][place] = name
    found = {}
    for places in wanted.values():
        with suppress(OSError):  # The folder is gone.
            names = {entry.name for entry in (root / next(iter(places))).parent.iterdir()}
            others = {name.casefold(): name for name in names - set(places.values())}
            for place, name in places.items():
                if name not in names and name.casefold() in others and os.path.lexists(root / place):
                    found[place] = others[name.casefold()]
    return found


def correct(root: Path, paths: Iterable[str], only: Collection[str] | None = None) -> None:
    """Give the files and folders on disk the case that they have in the paths."""
    for place, name in misspelt(root, paths).items():
        if only is None or place in only:
            (root / place).with_name(name).rename(root / place)
