"""Times commands by turns, and gives the ratio of each turn."""

import contextlib
import os
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

import psutil

from kit import isolation
from kit.project import Project

REPEATS = 5
NUMBERS = count(1)


class Taken(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of the program's own memory."""


class Row(NamedTuple):
    what: str
    ours: Sequence[float]
    beside: Sequence[float]
    target: str = ""

    def __str__(self) -> str:
        ratios = [ours / beside for ours, beside in zip(self.ours, self.beside, strict=True)]
        figures = f"{statistics.median(self.ours):.3g} / {statistics.median(self.beside):.3g}"
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}" if len(ratios) > 1 else ""
        return f"| {self.what} | {figures} | {statistics.median(ratios):.2f} | {spread} | {self.target} |"


def project_of(files: dict[str, str]) -> Project:
    root = Path(tempfile.mkdtemp())
    path = ":".join([*(str(isolation.TOOLS / name) for name in ("node_modules/.bin", "aider/bin")), os.defpath])
    return Project(root, isolation.environment(root / "home", path), files)


def timed(project: Project, *argv: object, code: int = 0) -> Taken:
    started = time.monotonic()
    peak = 0
    with tempfile.TemporaryFile() as said:
        child = subprocess.Popen(
            list(map(str, argv)), cwd=project.path, env=project.env, stdin=subprocess.DEVNULL, stdout=said, stderr=said
        )
        (waiting := threading.Thread(target=child.wait)).start()
        while waiting.is_alive():
            with contextlib.suppress(psutil.Error):
                peak = max(peak, psutil.Process(child.pid).memory_info().rss)
            waiting.join(0.05)
        said.seek(0)
        assert child.returncode == code, said.read()[-3000:].decode()
    return Taken(time.monotonic() - started, peak / 1e6)


def by_turns(*measures: Callable[[], Taken], repeats: int | None = None) -> list[Sequence[float]]:
    """Return the times of each. They take turns, so that a slow minute of the machine hits all alike."""
    rounds = [[measure().seconds for measure in measures] for _ in range(repeats or REPEATS)]
    return list(zip(*rounds, strict=True))
