"""File locks. The kernel releases one when its process dies, so a crash leaves none behind."""

import fcntl
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dietrich_adapters import process


@contextmanager
def locked(
    path: Path, wait: bool = True, shared: bool = False, cancel: threading.Event | None = None
) -> Iterator[int | None]:
    """Yield the lock's descriptor, or None if the lock is taken and `wait` is False."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        while not (held := _try_lock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)) and wait:
            if (cancel or threading.Event()).wait(0.02):
                raise process.Cancelled
        yield descriptor if held else None
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
