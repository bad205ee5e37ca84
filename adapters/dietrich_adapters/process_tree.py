"""Finds and stops every process that a child started, including those that left its process group."""

import contextlib
import os
import time

import psutil

_CLOCK_SLACK = 2.0  # Start times are derived from the boot time, which is rounded.


class ProcessTree:
    """The processes that have `mark` in their environment, share the leader's session, or descend from it."""

    def __init__(self, mark: str, since: float, leader: int | None = None) -> None:
        self._mark = mark
        self._since = since - _CLOCK_SLACK
        self._leader = leader
        self._seen: set[psutil.Process] = set()

    def track(self) -> None:
        """Remember the leader's descendants, because one may later detach from its parent and clear its environment."""
        if self._leader:
            with contextlib.suppress(psutil.Error):
                self._seen = {*filter(_alive, self._seen), *psutil.Process(self._leader).children(recursive=True)}

    def stop(self, grace: float = 2.0) -> int:
        """Terminate every member, and kill those that outlast `grace`. Return how many members there were."""
        members = self._members()
        try:
            for member in members:
                with contextlib.suppress(psutil.Error):
                    member.terminate()
            _await_end(members, grace)
        finally:
            for _ in range(10 if members else 0):  # A member may have forked in the meantime.
                if not (rest := self._members()):
                    break
                for member in rest:
                    with contextlib.suppress(psutil.Error):
                        member.kill()
                _await_end(rest, 0.5)
        return len(members)

    def _members(self) -> set[psutil.Process]:
        for pid in psutil.pids():
            # On macOS, psutil may report a refusal to show an environment as a SystemError.
            with contextlib.suppress(psutil.Error, OSError, SystemError):
                process = psutil.Process(pid)
                is_new = pid != os.getpid() and process.create_time() >= self._since
                if is_new and (os.getsid(pid) == self._leader or self._mark in _environment(process)):
                    self._seen |= {process, *process.children(recursive=True)}
        return set(filter(_alive, self._seen))


def _environment(process: psutil.Process) -> dict[str, str]:
    """It reads as empty for the instant in which the process starts another program."""
    for _ in range(10):
        is_busy = process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
        if (found := process.environ()) or not is_busy:
            return found
        time.sleep(0.01)
    return {}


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
