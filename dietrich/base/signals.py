"""Turns a signal or a time limit into a request to stop, so that a command can end its children and clean up."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_DEFAULTS = (signal.SIG_DFL, signal.default_int_handler)


class InnerCancel(threading.Event):
    """It stops one part of a command. It also counts as set once an outer event is, such as the whole command's."""

    def __init__(self, *outer: threading.Event) -> None:
        super().__init__()
        self._outer = outer

    def is_set(self) -> bool:
        return super().is_set() or any(event.is_set() for event in self._outer)

    def wait(self, timeout: float | None = None) -> bool:
        """The outer events are looked at only after the timeout, so give a short one."""
        return super().wait(timeout) or self.is_set()


@contextmanager
def cancel_on_signals(cancel: threading.Event) -> Iterator[list[int]]:
    """Yield the signals that have come. The first sets `cancel`, and a second Ctrl-C stops at once.

    A signal that is ignored, or that an outer use already handles, is left as it is.
    """
    received: list[int] = []

    def on_signal(number: int, frame: object) -> None:
        if cancel.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        received.append(number)
        cancel.set()

    wanted = _ENDING if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, on_signal) for number in wanted if signal.getsignal(number) in _DEFAULTS}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def exit_on_signals(cancel: threading.Event) -> Iterator[None]:
    """Once the block has cleaned up after a signal, exit as a shell would report that signal."""
    with cancel_on_signals(cancel) as received:
        try:
            yield
        finally:
            if received:
                raise SystemExit(128 + received[0])


@contextmanager
def cancel_after(seconds: float, cancel: threading.Event) -> Iterator[None]:
    timer = threading.Timer(seconds, cancel.set)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
