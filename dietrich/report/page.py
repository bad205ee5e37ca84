"""Lines for a terminal or a pipe. Whatever goes in stays text."""

import os
import shutil
import textwrap
from typing import TextIO

from dietrich import text

STYLES = {"bold": "1", "dim": "2", "green": "1;32", "red": "1;31", "needs-you": "1;33", "inconclusive": "1;35"}


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


class Page:
    def __init__(self, stream: TextIO) -> None:
        self.stream, self.colour = stream, is_terminal(stream) and not os.environ.get("NO_COLOR")
        self.width = min(shutil.get_terminal_size().columns, 120) if stream.isatty() else None

    def paint(self, words: str, style: str | None) -> str:
        return f"\x1b[{STYLES[style]}m{words}\x1b[0m" if self.colour and style in STYLES and words else words

    def line(self, words: str = "", style: str | None = None, *, lead: str = "", lead_style: str | None = None) -> None:
        """A paragraph. On a terminal it is wrapped, and hangs below its lead."""
        lead, words = text.plain(lead), text.plain(words)
        lines = words.split("\n")
        if self.width and (room := self.width - len(lead)) > 30:
            wrap = textwrap.TextWrapper(room, break_long_words=False, break_on_hyphens=False).wrap
            lines = [text.plain(part) for line in lines for part in wrap(line) or [""]]
        for number, line in enumerate(lines):
            start = " " * len(lead) if number else self.paint(lead, lead_style)
            print((start + self.paint(line, style)).rstrip(), file=self.stream, flush=True)

    def quote(self, block: str, indent: str = "", most: int | None = None) -> None:
        """Output or code, as it is."""
        lines = text.plain(block).strip("\n").split("\n")
        for line in lines if most is None or len(lines) <= most else [*lines[:most], "..."]:
            print(self.paint(f"{indent}| {line}".rstrip(), "dim"), file=self.stream)

    def table(self, rows: list[list[str]]) -> None:
        """The last column takes the room that is left."""
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for *cells, last in rows:
            self.line(last, lead="".join(cell.ljust(width + 2) for cell, width in zip(cells, widths, strict=False)))
