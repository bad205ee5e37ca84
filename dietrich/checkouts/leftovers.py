"""Marks all processes of a command, so that the next command can stop them if this one is killed."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dietrich.base.locks import locked
from dietrich.checkouts.slots import cache_folder
from dietrich_adapters import process, secrets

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


def detach(*words: str) -> subprocess.Popen[bytes]:
    """Start a Dietrich process that outlives this process and its terminal."""
    null = subprocess.DEVNULL
    # It must not be taken for something that a killed command has left behind.
    env = {name: value for name, value in secrets.environment().items() if not name.startswith(MARK_PREFIX)}
    env |= secrets.withheld()
    argv = [sys.executable, "-P", "-m", "dietrich", *words]
    return subprocess.Popen(argv, env=env, stdin=null, stdout=null, stderr=null, start_new_session=True)
