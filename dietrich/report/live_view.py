"""The lines at the bottom of a terminal that say what is going on, with the step, the round, the time and the cost."""

import sys
import threading
import time
from typing import NamedTuple

from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from dietrich.base import text
from dietrich.model.events import Kind

MOST_ACTIVITIES = 3


class Activity(NamedTuple):
    phase: str = ""
    action: str = ""


class LiveView:
    """Each thread that reports has a line of its own, so the tests and the reviewer can be seen side by side.

    The caller makes one call at a time. Rich draws from a further thread, so the fields are replaced, never changed.
    """

    def __init__(self, started: float, colour: bool) -> None:
        self._started = started
        self._style = "dim" if colour else ""
        self._activities: dict[threading.Thread, Activity] = {}
        self._step = ""
        self._round = ""
        self._cost = ""
        self._console = Console(stderr=True)
        self._spinner = Spinner("dots" if "utf" in sys.stderr.encoding.lower() else "line")
        self._live: Live | None = None

    def update(self, kind: Kind, words: str) -> None:
        thread = threading.current_thread()
        words = text.plain(words)
        match kind:
            case "phase":
                self._activities = self._activities | {thread: Activity(words)}
            case "action":
                phase = self._activities.get(thread, Activity()).phase
                self._activities = self._activities | {thread: Activity(phase, words)}
            case "step":
                self._step = words.partition(":")[0]
                self._round = ""
                self._activities = {}
            case "round":
                self._round = words
                self._activities = {}
            case "cost":
                self._cost = words

    def show(self) -> None:
        if self._live:
            return
        # A restarted `Live` remembers its old height, and would erase the lines that were printed since.
        self._live = Live(
            console=self._console,
            get_renderable=self._draw,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._live.start(refresh=True)

    def hide(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _draw(self) -> Group:
        now = time.monotonic()
        minutes, seconds = divmod(int(now - self._started), 60)
        figures = " · ".join(filter(None, [self._step, self._round, f"{minutes}:{seconds:02}", self._cost]))
        going_on = [activity for thread, activity in self._activities.items() if thread.is_alive()]
        lines = [self._line(" ", ": ".join(filter(None, activity))) for activity in going_on[:MOST_ACTIVITIES]]
        return Group(*lines, self._line(str(self._spinner.render(now)), figures))

    def _line(self, mark: str, words: str) -> Text:
        line = f"{mark} {text.one_line(words, self._console.width - 3)}"
        return Text(line, self._style, no_wrap=True, overflow="crop")
