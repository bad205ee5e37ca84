"""Computes the signatures of folders in a second process, while this one is busy with its imports."""

import json
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from dietrich_adapters.hashing import signature


@contextmanager
def signatures(folders: list[str]) -> Iterator[Callable[[Path], str]]:
    """Yield a function that returns the same as `signature`, but sooner for these folders.

    A thread would gain nothing, because of the GIL. Importing `multiprocessing` would cost much of the gain.
    """
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.close(reading)
            with os.fdopen(writing, "w") as answer:
                json.dump({folder: signature(Path(folder)) for folder in folders}, answer)
        finally:
            os._exit(0)
    os.close(writing)
    try:
        with os.fdopen(reading) as answer:
            known = cache(lambda: json.load(answer))
            yield lambda folder: known().get(str(folder)) or signature(folder)
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
