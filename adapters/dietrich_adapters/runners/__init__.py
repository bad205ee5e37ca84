"""Results for each test, from any command, with no change to the repository.

Nobody can tell which runners `make test` will start. So every runner is switched on through the environment, and
each process that turns out to be one writes its own report, in the format that `report.py` describes.
"""

from importlib import import_module
from pathlib import Path
from typing import Protocol


class Runner(Protocol):
    def prepare(self, env: dict[str, str], reports: Path) -> None:
        """Change `env` so that this runner, should it start, writes a report into `reports`."""

    def mend(self, env: dict[str, str], reports: Path, output: str) -> bool:
        """If `output` shows that the command cannot live with `prepare`, try another way and say so."""


def runners() -> list[Runner]:
    return [import_module(f"{__name__}.{name}") for name in ("python", "node", "go", "cargo")]
