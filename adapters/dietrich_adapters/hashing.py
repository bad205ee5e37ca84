"""Cheap hashes that show whether something has changed."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

_CACHES = {"__pycache__", ".cache", ".vite", ".vite-temp", ".vitest", ".tmp", ".pytest_cache", ".mypy_cache"}
_OF_ANOTHER_PROJECT = {".git", ".venv", ".tox", ".nox", ".ruff_cache"}
"""A linked package may be a whole checkout, with these in it."""

Stat = tuple[str, int, int, int]
"""The path, the size, the time in nanoseconds and the inode. Installers give all files the same time."""


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str, sort_keys=True).encode()).hexdigest()


def signature(path: Path) -> str:
    """Hash the names, sizes and modification times of the files at this path."""
    return hashlib.sha256(ascii(sorted(stats(path))).encode()).hexdigest()


def stats(path: Path) -> list[Stat]:
    """Return one for each file at this path, except for those in caches."""
    if path.is_file():
        return [_stat(str(path), path.stat())]
    found = []
    folders = [str(path)]
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    found.append(_stat(entry.path, entry.stat(follow_symlinks=False)))
                elif not _is_cache(entry):
                    folders.append(entry.path)
    return found


def _stat(path: str, found: os.stat_result) -> Stat:
    return path, found.st_size, found.st_mtime_ns, found.st_ino


def _is_cache(folder: os.DirEntry[str]) -> bool:
    is_cargos = folder.name == "target" and Path(folder, "CACHEDIR.TAG").exists()
    return is_cargos or folder.name in _CACHES or folder.name in _OF_ANOTHER_PROJECT
