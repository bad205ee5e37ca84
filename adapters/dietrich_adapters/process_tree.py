"""Finds and stops all that a child process started, also what left its process group."""

import contextlib
import os
import time

import psutil

_CLOCK_SLACK = 2.0  # start times are derived from the boot time, which is rounded


class ProcessTree:
    """The processes that carry `mark` in their environment, share the leader's session, or were seen below it."""

    def __init__(self, mark: str, since: float, leader: int | None = None) -> None:
        self._mark = mark
        self._since = since - _CLOCK_SLACK
        self._leader = leader
        self._seen: set[psutil.Process] = set()

    def look(self) -> None:
        """Remember the leader's descendants, for one may drop both its parent and its environment later."""
        if self._leader:
            with contextlib.suppress(psutil.Error):
                self._seen = {*filter(_alive, self._seen), *psutil.Process(self._leader).children(recursive=True)}

    def stop(self, grace: float = 2.0) -> int:
        """End every member, politely first. Returns how many there were."""
        members = self._members()
        try:
            for member in members:
                with contextlib.suppress(psutil.Error):
                    member.terminate()
            _await_end(members, grace)
        finally:
            for _ in range(10 if members else 0):  # a member may have forked meanwhile
                if not (rest := self._members()):
                    break
                for member in rest:
                    with contextlib.suppress(psutil.Error):
                        member.kill()
                _await_end(rest, 0.5)
        return len(members)

    def _members(self) -> set[psutil.Process]:
        for pid in psutil.pids():
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                young = pid != os.getpid() and process.create_time() >= self._since
                if young and (os.getsid(pid) == self._leader or self._mark in process.environ()):
                    self._seen |= {process, *process.children(recursive=True)}
        return set(filter(_alive, self._seen))


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _await_end(members: set[psutil.Process], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while any(map(_alive, members)) and time.monotonic() < deadline:
        time.sleep(0.01)


def await_end_of(pid: int) -> None:
    with contextlib.suppress(psutil.Error, ValueError):
        _await_end({psutil.Process(pid)}, float("inf"))
