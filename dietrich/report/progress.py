"""Shows events on stderr as they happen. A terminal also gets the live view."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

from dietrich.base import text
from dietrich.model.events import Kind
from dietrich.report.printer import Printer, is_terminal

if TYPE_CHECKING:
    from dietrich.report.live_view import LiveView

PREFIXES: dict[Kind, str] = {
    "action": "    ",
    "refusal": "    Refused: ",
    "say": "  The agent: ",
    "note": "  ",
    "warning": "  ",
    "verdict": "  Verdict: ",
    "cost": "  Cost so far: ",
}
MOST_ROUNDS_IN_A_PIPE = 3
BRIEF_IN_A_PIPE: set[Kind] = {"step", "warning", "verdict"}
BRIEF_ON_A_TERMINAL: set[Kind] = BRIEF_IN_A_PIPE | {"note", "remote"}
"""The notes come before the question about the plan, and a push may ask for a passphrase."""


class Progress:
    """An `Emit` that prints events, from any thread.

    With `quiet`, it shows only the live view. With `brief`, it also prints the few events that must not be missed.
    """

    def __init__(self, quiet: bool = False, brief: bool = False) -> None:
        self._printer = Printer(sys.stderr)
        self._quiet = quiet
        self._is_brief = brief
        self._started = time.monotonic()
        self._lock = threading.RLock()
        self._is_live = is_terminal(sys.stderr)
        self._view: LiveView | None = None
        self._last_action = ""
        self._printed: set[tuple[Kind, str]] = set()
        self._held_back: list[tuple[Kind, str]] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self.clear()
            self._is_live = False  # A late event must not draw over the result.

    def __call__(self, kind: Kind, words: str) -> None:
        with self._lock:
            if self._held_back is not None:
                self._held_back.append((kind, words))
                return
            if self._gets_a_line(kind, words):
                self.clear()
                self._print(kind, words)
            if kind == "action":
                self._last_action = words
            if kind == "remote":  # The view would overwrite the question for a passphrase.
                self.clear()
            elif self._is_live and (kind == "action" or not self._quiet):
                self._show_live(kind, words)

    def clear(self) -> None:
        """Remove the live view before printing. The next event brings it back."""
        with self._lock:
            if self._view:
                self._view.hide()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the terminal to a question. The events of other threads are shown after it."""
        events: list[tuple[Kind, str]] = []
        with self._lock:
            self.clear()
            self._held_back = events
        try:
            yield
        finally:
            with self._lock:
                self._held_back = None
                for kind, words in events:
                    if self._gets_a_line(kind, words):
                        self._print(kind, words)

    def _gets_a_line(self, kind: Kind, words: str) -> bool:
        if self._quiet or kind == "cost" or not words:
            return False
        if self._is_brief and self._printer.stream.isatty():
            return kind in BRIEF_ON_A_TERMINAL and (kind != "warning" or (kind, words) not in self._printed)
        if self._is_brief:
            rounds = sum(earlier == "verdict" for earlier, _ in self._printed)
            has_room = kind != "verdict" or rounds < MOST_ROUNDS_IN_A_PIPE
            return kind in BRIEF_IN_A_PIPE and has_room and (kind, words) not in self._printed
        if self._is_live:
            return kind != "action"
        return kind != "say" or words.strip() != self._last_action  # A plain program's answer is its last action too.

    def _print(self, kind: Kind, words: str) -> None:
        if self._is_brief:
            self._printed.add((kind, words))
        status = words.partition(":")[0]
        style = {"step": "bold", "round": "bold", "action": "dim", "verdict": status}.get(kind)
        size = 160 if kind in ("say", "action") else 400
        self._printer.line(text.one_line(words, size), style, lead=PREFIXES.get(kind, ""))

    def _show_live(self, kind: Kind, words: str) -> None:
        from dietrich.report.live_view import LiveView  # Rich is slow to import, and a cached check draws nothing.

        self._view = self._view or LiveView(self._started, self._printer.colour)
        self._view.update(kind, words)
        self._view.show()
