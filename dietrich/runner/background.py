"""Runs jobs before their results are asked for."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from dietrich.base.signals import InnerCancel
from dietrich.model.result import Result
from dietrich.runner.job import Job
from dietrich.runner.turns import MOST_AT_ONCE


class Background:
    """The jobs begin in the order in which they are started."""

    def __init__(self, run: Callable[[Job, threading.Event], Result], cancel: threading.Event) -> None:
        self._run = run
        self._cancel = InnerCancel(cancel)
        self._threads = ThreadPoolExecutor(MOST_AT_ONCE)
        self._started: list[tuple[Job, Future[Result]]] = []
        self._lock = threading.Lock()

    def start(self, job: Job) -> None:
        with self._lock:
            if all(job != other for other, _ in self._started):
                self._started.append((job, self._threads.submit(self._run, job, self._cancel)))

    def take(self, job: Job) -> Result | None:
        """Wait for the job's result, which is given only once. Return None if it was not started."""
        with self._lock:
            if not (found := next((pair for pair in self._started if pair[0] == job), None)):
                return None
            self._started.remove(found)
        return found[1].result()

    def stop(self) -> None:
        """Return once no job runs any more."""
        self._cancel.set()
        self._threads.shutdown(cancel_futures=True)
