"""Watches what the tests use outside the tree, so that an agent's edit there cannot go unnoticed."""

import json
from pathlib import Path

from dietrich.checkouts import environment
from dietrich.checkouts.origin import Origin
from dietrich.checkouts.slots import Slot
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.hashing import signature, stats

MOST_NAMES = 20


def stamps_of(origin: Origin) -> dict[str, str]:
    return {str(folder): signature(folder) for folder in origin.package_folders}


def remember(origin: Origin, slot: Slot) -> None:
    """The stamps are kept on disk, so that they can be compared after a kill too."""
    slot.outside_stamps.write_text(json.dumps({"version": 1, "stamps": stamps_of(origin)}))


def edited_since_remembered(origin: Origin, slot: Slot) -> list[str]:
    if not slot.outside_stamps.exists():
        return []
    stamps = json.loads(slot.outside_stamps.read_text())["stamps"]
    return edited_since(origin, stamps, slot.outside_stamps.stat().st_mtime_ns)


def edited_since(origin: Origin, stamps: dict[str, str], since: int) -> list[str]:
    """Return the changed files, or else their folder if files were only removed from it."""
    edited = []
    for folder, stamp in stamps.items():
        if Path(folder) in origin.package_folders and signature(Path(folder)) != stamp:
            edited += sorted(path for path, _, at, _ in stats(Path(folder)) if at >= since)[:MOST_NAMES] or [folder]
    return [*edited, *_edited_programs(origin, since)]


def _edited_programs(origin: Origin, since: int) -> list[str]:
    """Only those count that the project's files name, because an agent's CLI may update itself."""
    written = environment.programs_written_since(since)
    programs = [file for file in written if origin.tracked_path(file.resolve()) is None][:MOST_NAMES]
    users = origin.files.grep_each([file.name for file in programs])
    return [str(file) for file in programs if any(map(paths.language, users[file.name]))]
