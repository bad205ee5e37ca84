"""Cheap hashes that show whether something has changed."""

import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_CACHES = {"__pycache__", ".cache", ".vite", ".vite-temp", ".vitest", ".tmp", ".git", ".pytest_cache", ".mypy_cache"}


class Stat(NamedTuple):
    path: str
    size: int
    modified_ns: int
    inode: int
    """Installers give all files the same time, so only this shows that one of the same size has been replaced."""


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str, sort_keys=True).encode()).hexdigest()


def signature(path: Path) -> str:
    """Hash the names, sizes and modification times of the files at this path."""
    return digest(sorted(stats(str(path))))


def stats(path: str) -> Iterator[Stat]:
    """Yield one for each file at this path, except for those in caches."""
    try:
        with os.scandir(path) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    yield _stat(entry.path, entry.stat(follow_symlinks=False))
                elif not _is_cache(entry):
                    yield from stats(entry.path)
    except NotADirectoryError:
        yield _stat(path, Path(path).stat())
    except OSError:
        return


def _stat(path: str, found: os.stat_result) -> Stat:
    return Stat(path, found.st_size, found.st_mtime_ns, found.st_ino)


def _is_cache(folder: os.DirEntry[str]) -> bool:
    return folder.name in _CACHES or (folder.name == "target" and Path(folder, "CACHEDIR.TAG").exists())
