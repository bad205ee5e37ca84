"""Watches what happens outside a run: a pause from another terminal, the clock, and the user's own edits."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from dietrich.base import text
from dietrich.base.errors import DietrichError
from dietrich.model.run import RunRecord
from dietrich.project import Project
from dietrich.run.context import Context


def is_out_of_time(context: Context) -> bool:
    seconds = context.seconds_of_earlier_steps + context.state.seconds
    return seconds > (context.project.settings.max_time or float("inf"))


@contextmanager
def watching(project: Project, number: str, must_stop: Callable[[], bool] = lambda: False) -> Iterator[None]:
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            with suppress(DietrichError):  # The run itself will meet any fault of the ledger.
                if project.ledger.is_asked_to_pause(number) or must_stop():
                    project.cancel.set()

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


class UserEditWatcher:
    """Nothing in a run should write in the user's checkout."""

    def __init__(self, project: Project, record: RunRecord) -> None:
        self._repo = project.repo
        self._before = self._uncommitted_files()
        starts_later_step = record.job and not record.amends and not record.rounds  # The first step has said it.
        if self._before and not (starts_later_step or record.follows or project.settings.include_dirty):
            names = text.some(list(self._before), 3)
            project.emit(
                "warning", f"Your uncommitted work ({names}) is not part of this run; --include-dirty takes it in."
            )

    def _uncommitted_files(self) -> dict[str, tuple[int, ...]]:
        """Return the size and time of each. A deleted file has neither."""
        files = {path: self._repo.root / path for path in self._repo.dirty_paths()}
        stats = {path: file.lstat() if os.path.lexists(file) else None for path, file in files.items()}
        return {path: (stat.st_size, stat.st_mtime_ns) if stat else () for path, stat in stats.items()}

    def notes(self) -> list[str]:
        changed = [path for path, stamp in self._uncommitted_files().items() if self._before.get(path) != stamp]
        return [f"Changed in your checkout during the run: {text.some(changed, 10)}."] if changed else []
