"""Runs the project's code directly, with the user's rights."""

from collections.abc import Sequence
from pathlib import Path


class Local:
    def wrap(self, argv: list[str], cwd: Path, writable: Sequence[Path], network: bool) -> list[str]:
        return argv
