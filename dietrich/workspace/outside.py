"""Watches what the tests use outside the tree, so that an agent's edit there cannot go unnoticed."""

import json
from pathlib import Path

from dietrich.workspace.origin import Origin
from dietrich.workspace.slots import Slot
from dietrich_adapters.hashing import signature, stats

MOST_NAMES = 20


def remember(origin: Origin, slot: Slot) -> None:
    """The stamps are kept on disk, so that they can be compared after a kill too."""
    stamps = {str(folder): signature(folder) for folder in origin.package_folders}
    slot.outside_stamps.write_text(json.dumps({"version": 1, "stamps": stamps}))


def edited_since_remembered(origin: Origin, slot: Slot) -> list[str]:
    """Return the changed files, or else their folder if files were only removed from it."""
    if not slot.outside_stamps.exists():
        return []
    since = slot.outside_stamps.stat().st_mtime_ns
    edited = []
    for folder, stamp in json.loads(slot.outside_stamps.read_text())["stamps"].items():
        if Path(folder) in origin.package_folders and signature(Path(folder)) != stamp:
            edited += sorted(one.path for one in stats(folder) if one.modified_ns >= since)[:MOST_NAMES] or [folder]
    return edited
