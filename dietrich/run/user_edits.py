"""Watches the user's checkout. Nothing in a run should write there, so whatever changes is worth a word."""

import os

from dietrich.base import text
from dietrich.run.context import Run


class UserEditWatcher:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._before = self._look()
        if self._before and not run.settings.include_dirty:
            names = text.some(list(self._before), 3)
            run.emit("note", f"Your uncommitted work ({names}) is not part of this run; --include-dirty takes it in.")

    def _look(self) -> dict[str, tuple[int, int] | None]:
        def stamp(path: str) -> tuple[int, int] | None:
            file = self._run.repo.root / path
            return (stat.st_size, stat.st_mtime_ns) if os.path.lexists(file) and (stat := file.lstat()) else None

        return {path: stamp(path) for path in self._run.repo.dirty_paths()}

    def notes(self) -> list[str]:
        changed = [path for path, stamp in self._look().items() if self._before.get(path, ()) != stamp]
        return [f"Changed in your checkout during the run: {text.some(changed, 10)}."] if changed else []
