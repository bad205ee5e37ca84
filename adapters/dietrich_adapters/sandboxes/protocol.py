"""What Dietrich asks of a sandbox."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol


class Sandbox(Protocol):
    def wrap(self, argv: list[str], cwd: Path, writable: Sequence[Path], network: bool) -> list[str]:
        """Return the command line that runs `argv` so that it may write only to these folders."""
