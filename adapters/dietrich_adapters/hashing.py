"""Cheap hashes that show whether something has changed."""

import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

_CACHES = {"__pycache__", ".cache", ".vite", ".vite-temp", ".vitest", ".tmp", ".pnpm-workspace-state-v1.json"}


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str, sort_keys=True).encode()).hexdigest()


def signature(path: Path, depth: int = 99) -> str:
    """Hash the names, sizes and modification times of the files at this path."""
    return digest(sorted(_stats(str(path), depth)))


def _stats(path: str, depth: int) -> Iterator[tuple[str, int, int]]:
    try:
        with os.scandir(path) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    stat = entry.stat(follow_symlinks=False)
                    yield entry.path, stat.st_size, stat.st_mtime_ns
                elif entry.name not in _CACHES:
                    yield from _stats(entry.path, depth - 1) if depth > 1 else [(entry.path, 0, 0)]
    except NotADirectoryError:
        stat = Path(path).stat()
        yield path, stat.st_size, stat.st_mtime_ns
    except OSError:
        return
