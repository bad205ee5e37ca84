"""Prints to a terminal or a pipe. Control characters in the text are escaped."""

import os
import re
import shutil
import textwrap
from typing import TextIO

from dietrich.base import text

STYLES = {"bold": "1", "dim": "2", "green": "1;32", "red": "1;31", "needs-you": "1;33", "inconclusive": "1;35"}


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


class Printer:
    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.colour = is_terminal(stream) and not os.environ.get("NO_COLOR")
        self.width = min(shutil.get_terminal_size().columns, 120) if stream.isatty() else None

    def paint(self, words: str, style: str | None) -> str:
        return f"\x1b[{STYLES[style]}m{words}\x1b[0m" if self.colour and style in STYLES and words else words

    def line(self, words: str = "", style: str | None = None, *, lead: str = "", lead_style: str | None = None) -> None:
        """Print a paragraph after the prefix `lead`. On a terminal it is wrapped with a hanging indent."""
        lead = text.plain(lead)
        words = text.plain(words)
        lines = words.split("\n")
        if self.width and (room := self.width - len(lead)) > 30:
            lines = [text.plain(part) for line in lines for part in _wrapped(line, room)]
        for number, line in enumerate(lines):
            start = " " * len(lead) if number else self.paint(lead, lead_style)
            print((start + self.paint(line, style)).rstrip(), file=self.stream, flush=True)

    def command(self, command: str, lead: str) -> None:
        """Print a command on one line, however long, so that it works when it is copied."""
        print(self.paint(lead, "dim") + self.paint(text.plain(command), "bold"), file=self.stream, flush=True)

    def quote(self, block: str, indent: str = "") -> None:
        """Print output or code as a quoted block."""
        lines = text.plain(block).strip("\n").split("\n")
        if self.width and (room := self.width - len(indent) - 2) > 30:
            lines = [part for line in lines for part in ([line] if len(line) <= room else _wrapped(line, room))]
        for line in lines:
            print(self.paint(f"{indent}| {line}".rstrip(), "dim"), file=self.stream)

    def code(self, code: str, path: str, last_number: int, marked_count: int) -> None:
        """Print code with line numbers that end at `last_number`, and mark the last `marked_count` lines."""
        lines = [line[:300] for line in text.plain(code).split("\n")]
        first_number = last_number - len(lines) + 1
        if self.colour:
            lines = _highlighted(lines, path)
        for number, line in enumerate(lines, first_number):
            margin = f"  {'>' if number > last_number - marked_count else ' '}{number:>4} | "
            print(self.paint(margin, "dim") + line, file=self.stream)

    def table(self, rows: list[list[str]]) -> None:
        """Print a table whose last column takes the remaining width."""
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for *cells, last in rows:
            self.line(last, lead="".join(cell.ljust(width + 2) for cell, width in zip(cells, widths, strict=False)))


def _wrapped(line: str, room: int) -> list[str]:
    """Wrap the line, but do not break a command in backticks that fits on one line."""
    protected = re.sub(r"`[^`]+`", lambda span: span[0].replace(" ", "\0") if len(span[0]) < room else span[0], line)
    parts = textwrap.wrap(protected, room, break_long_words=False, break_on_hyphens=False)
    return [part.replace("\0", " ") for part in parts] or [""]


def _highlighted(lines: list[str], path: str) -> list[str]:
    from rich.console import Console
    from rich.syntax import Syntax

    console = Console(force_terminal=True, color_system="standard")
    code = "\n".join(lines)
    with console.capture() as captured:
        console.print(Syntax(code, Syntax.guess_lexer(path), theme="ansi_dark").highlight(code), soft_wrap=True)
    return captured.get().split("\n")[: len(lines)]
