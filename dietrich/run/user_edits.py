"""Notices what changes in the user's checkout during a run. Nothing in a run should write there."""

import os

from dietrich.base import text
from dietrich.model.run import RunRecord
from dietrich.project import Project


class UserEditWatcher:
    def __init__(self, project: Project, record: RunRecord) -> None:
        self._repo = project.repo
        self._before = self._uncommitted_files()
        starts_later_step = record.job and not record.amends and not record.round  # The first step has said it.
        if self._before and not starts_later_step and not project.settings.include_dirty:
            names = text.some(list(self._before), 3)
            project.emit(
                "note", f"Your uncommitted work ({names}) is not part of this run; --include-dirty takes it in."
            )

    def _uncommitted_files(self) -> dict[str, tuple[int, ...]]:
        """Return the size and time of each. A deleted file has neither."""
        files = {path: self._repo.root / path for path in self._repo.dirty_paths()}
        stats = {path: file.lstat() if os.path.lexists(file) else None for path, file in files.items()}
        return {path: (stat.st_size, stat.st_mtime_ns) if stat else () for path, stat in stats.items()}

    def notes(self) -> list[str]:
        changed = [path for path, stamp in self._uncommitted_files().items() if self._before.get(path) != stamp]
        return [f"Changed in your checkout during the run: {text.some(changed, 10)}."] if changed else []
