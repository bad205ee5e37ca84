"""Decides when a job may run, and notes whether another ran at the same time."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from dietrich.base.locks import locked

MOST_CHECKOUTS = 4
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
MOST_AT_ONCE = min(CORES, MOST_CHECKOUTS)


@dataclass(eq=False)
class Turn:
    is_shared: bool
    had_company: bool = False


class Turns:
    def __init__(self, lock_file: Path | None) -> None:
        """While any job runs, the lock on this file keeps the repository's other commands from running theirs."""
        self._lock_file = lock_file
        self._lock = ExitStack()
        self._running: list[Turn] = []
        self._changed = threading.Condition()

    @contextmanager
    def take(self, is_shared: bool, cancel: threading.Event) -> Iterator[Turn]:
        """Wait for a free core. A job that does not share its turn waits until no other runs."""
        turn = Turn(is_shared)
        with self._changed:
            self._changed.wait_for(lambda: self._has_room_for(turn))
            if self._lock_file and not self._running:
                self._lock.enter_context(locked(self._lock_file, cancel=cancel))
            for other in self._running:
                other.had_company = True
                turn.had_company = True
            self._running.append(turn)
        try:
            yield turn
        finally:
            with self._changed:
                self._running.remove(turn)
                if not self._running:
                    self._lock.close()
                self._changed.notify_all()

    def _has_room_for(self, turn: Turn) -> bool:
        all_share = all(job.is_shared for job in (turn, *self._running))
        return not self._running or (all_share and len(self._running) < MOST_AT_ONCE)
