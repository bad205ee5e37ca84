"""Marks all processes of a command, so that the next command can stop them if this one is killed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dietrich.base.locks import locked
from dietrich.checkouts.slots import cache_folder
from dietrich_adapters import process

MARK_PREFIX = "DIETRICH_COMMAND_"


def _folder() -> Path:
    """It is the user's and not the repository's, which may have been moved or deleted since."""
    folder = cache_folder(None) / "commands-v1"
    folder.mkdir(exist_ok=True)
    return folder


@contextmanager
def marking() -> Iterator[None]:
    """Each command at work holds the lock on a file that is named like its mark."""
    stop_those_of_killed_commands()
    mark = f"{MARK_PREFIX}{os.urandom(8).hex()}"
    unlisted = _folder() / f"new-{mark}"
    with locked(unlisted):  # Under its real name it must never be seen unlocked.
        file = unlisted.rename(unlisted.with_name(mark))
        process.marks[mark] = "1"
        try:
            yield
        finally:
            process.marks.clear()
            file.unlink(missing_ok=True)


def stop_those_of_killed_commands() -> None:
    for file in _folder().glob(f"{MARK_PREFIX}*"):
        with suppress(FileNotFoundError), locked(file, wait=False) as held:
            if held is not None and file.name not in os.environ:
                from dietrich_adapters.process_tree import ProcessTree

                ProcessTree(file.name, file.stat().st_mtime).stop()
                file.unlink()
