"""Shows events on stderr as they happen. A terminal also gets a live status line."""

import sys
import threading
import time
from typing import TYPE_CHECKING, Self

from dietrich.base import text
from dietrich.model.events import Kind
from dietrich.report.printer import Printer, is_terminal

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live
    from rich.spinner import Spinner

PREFIXES: dict[Kind, str] = {
    "action": "    ",
    "refusal": "    Refused: ",
    "say": "  The agent: ",
    "note": "  ",
    "verdict": "  Verdict: ",
    "cost": "  Cost so far: ",
}
_IN_THE_STATUS_LINE: tuple[Kind, ...] = ("cost", "step", "round", "phase", "action")


def _line(printer: Printer, kind: Kind, words: str) -> None:
    style = {"step": "bold", "round": "bold", "action": "dim", "verdict": words.partition(":")[0]}.get(kind)
    printer.line(text.one_line(words, 160 if kind in ("say", "action") else 400), style, lead=PREFIXES.get(kind, ""))


class Progress:
    """An `Emit` that prints events. With `quiet`, it shows only the live status line."""

    def __init__(self, quiet: bool = False) -> None:
        self._printer = Printer(sys.stderr)
        self._quiet = quiet
        self._started = time.monotonic()
        self._lock = threading.Lock()
        self._latest: dict[Kind, str] = {}
        self._live: Live | None = None
        self._spinner: Spinner | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.clear()

    def __call__(self, kind: Kind, words: str) -> None:
        with self._lock:  # The parts of a review run in parallel threads.
            self._show(kind, words)

    def _show(self, kind: Kind, words: str) -> None:
        live = is_terminal(sys.stderr)
        is_echo = kind == "say" and not live and words.strip() == self._latest.get("action")
        self._latest[kind] = words
        if kind == "phase":
            self._latest["action"] = ""
        if kind == "step":
            self._latest |= {"step": words.partition(":")[0], "round": ""}
        if kind != "cost" and not self._quiet and not is_echo and not (live and kind == "action"):
            self.clear()
            _line(self._printer, kind, words)
        if kind == "remote":  # The status line would overwrite the question for a passphrase.
            self.clear()
        elif live and (kind == "action" or not self._quiet):
            self._start()

    def clear(self) -> None:
        """Remove the status line before printing or asking. The next event brings it back."""
        if self._live:
            self._live.stop()

    def _start(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner

        if not self._live:
            self._spinner = Spinner("dots" if "utf" in sys.stderr.encoding.lower() else "line")
            self._live = Live(
                console=Console(stderr=True),
                get_renderable=self._draw,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
        self._live.start(refresh=True)

    def _draw(self) -> "RenderableType":
        from rich.text import Text

        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        latest = map(self._latest.get, _IN_THE_STATUS_LINE)
        parts = filter(None, [f"{minutes}:{seconds:02}", *latest])
        words = text.one_line(text.plain(" · ".join(parts)), (self._printer.width or 80) - 4)
        assert self._spinner
        self._spinner.update(text=Text(words, "dim"))
        return self._spinner
