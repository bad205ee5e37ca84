"""Collects what a function prints, laid out as for the real streams."""

import io
import sys
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from itertools import groupby

import typer


class _Stream(io.StringIO):
    def __init__(self, name: str, pieces: list[tuple[str, str]]) -> None:
        super().__init__()
        self._name = name
        self._is_terminal: bool = getattr(sys, name).isatty()
        self._pieces = pieces

    def isatty(self) -> bool:
        return self._is_terminal

    def write(self, text: str) -> int:
        self._pieces.append((self._name, text))
        return len(text)


def output_of(show: Callable[[], object]) -> list[tuple[str, str]]:
    """Return each piece of text after the name of its stream, in the order in which they were printed."""
    pieces: list[tuple[str, str]] = []
    with redirect_stdout(_Stream("stdout", pieces)), redirect_stderr(_Stream("stderr", pieces)), suppress(typer.Exit):
        show()
    return [(name, "".join(text for _, text in group)) for name, group in groupby(pieces, lambda piece: piece[0])]
