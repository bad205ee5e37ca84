"""`dietrich dismiss`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from dietrich.base.errors import UsageError
from dietrich.git import Repo
from dietrich.project import ledger_anywhere


def dismiss(
    fingerprints: Annotated[list[str], typer.Argument(metavar="FINGERPRINT", help="As the review shows it.")],
    undo: Annotated[bool, typer.Option("--undo", help="Hear of it again.")] = False,
) -> None:
    """Hear no more of a reviewer's finding."""
    if wrong := [mark for mark in fingerprints if not re.fullmatch(r"[0-9a-f]{12}", mark)]:
        raise UsageError(f"`{wrong[0]}` is no fingerprint.", "Give the twelve characters that the review shows.")
    ledger = ledger_anywhere(Repo.find(Path()))
    for mark in fingerprints:
        ledger.dismiss(mark, not undo)
        print(f"{mark} {'counts again' if undo else 'is dismissed'}.")
