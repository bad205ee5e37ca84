"""Splits a diff into parts that each fit in a prompt, and finds the files that no reviewer needs to read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from dietrich.base import globs, text
from dietrich.git import Change, Files, Line
from dietrich.git.listing import GITLINK, SYMLINK
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.secrets import scrub

MAX_PART_SIZE = 60_000
MOST_OF_A_LOCK_FILE = 20_000
START_OF_A_LONG_LINE = 2000
_GENERATED_HEAD = re.compile(r"(?m)^\W*(@generated\b|Code generated .* DO NOT EDIT\.)")
"""These are the marks that code generators have agreed on."""


@dataclass
class Part:
    changes: list[Change] = field(default_factory=list)
    text: str = ""
    lines: dict[str, list[Line]] = field(default_factory=dict)
    """The lines that it shows of each file."""

    def is_concerned(self, path: str | None, line: int | None, whole: list[Change]) -> bool:
        """A line of the diff concerns the part that shows it. Any other, as of a caller's type error, concerns all."""
        in_diff = {row.new for change in whole if change.path == path for row in change.lines("+ ")}
        in_part = {row.new for row in self.lines.get(path or "", [])}
        return line not in in_diff or line in in_part


class _Piece(NamedTuple):
    text: str
    lines: list[Line]


def shown(path: str) -> str:
    return text.plain(path).replace("\n", "\\n")


def skipped(changes: list[Change], ignore: list[str], base: Files | None) -> dict[str, str]:
    """Return the reason for each skipped path. The base says what is generated, so that a change cannot hide itself."""
    small = [change.path for change in changes if change.old_size < 1 << 20]
    old = base.texts([".gitattributes", *small]) if base else {}
    is_marked = globs.matcher(_marked_as_generated(old.get(".gitattributes", "")))
    is_ignored = globs.matcher(ignore)

    def reason(change: Change) -> str | None:
        if change.binary:
            return "binary"
        if all(map(is_ignored, change.paths)):
            return "in `review-ignore`"
        if all(map(is_marked, change.paths)):
            return "generated"
        if not base or not change.old or change.old_path != change.path:
            return None  # The change itself chose this file's name.
        if paths.is_lock_file(change.path):
            return "lock file"
        if paths.of_kind("generated")(change.path) or _GENERATED_HEAD.search(old.get(change.path, "")[:500]):
            return "generated"
        return None

    return {change.path: why for change in changes if (why := reason(change))}


def _marked_as_generated(attributes: str) -> list[str]:
    """Return globs as in .gitignore, because a later line may take the mark back."""
    marked = []
    for glob, mark in re.findall(r"(?m)^(\S+).*[ \t]([-!]?linguist-generated\S*)", attributes):
        marked.append(glob if mark in ("linguist-generated", "linguist-generated=true") else f"!{glob}")
    return marked


def left_out(change: Change) -> str | None:
    """Say what the reviewer does not get of a file that it is shown."""
    sizes = [len(line.text) for line in change.lines("+- ")]
    if paths.is_lock_file(change.path) and sum(sizes) > MOST_OF_A_LOCK_FILE:
        return "all but the start of a long lock file"
    if max(sizes, default=0) > MAX_PART_SIZE:
        return f"all but the start of each line of over {MAX_PART_SIZE:,} characters"
    return None


def split(changes: list[Change]) -> list[Part]:
    """Keep each file in one part if it fits, and otherwise each hunk."""
    parts: list[Part] = []
    for change in changes:
        header = f"=== {shown(change.path)} ({_kind(change)})\n"
        pieces = [piece for hunk in change.hunks for piece in _pieces(hunk)]
        whole = "".join(piece.text for piece in pieces)
        if paths.is_lock_file(change.path) and left_out(change):
            whole = whole[:MOST_OF_A_LOCK_FILE] + "\n"
        if len(whole) <= MAX_PART_SIZE:
            pieces = [_Piece(whole, change.lines("+- "))]
        for number, (piece, lines) in enumerate(pieces):
            if not parts or len(parts[-1].text) + len(piece) > MAX_PART_SIZE:
                parts.append(Part())
            if not number or not parts[-1].text:
                parts[-1].changes.append(change)
                parts[-1].text += header
            parts[-1].text += piece
            parts[-1].lines.setdefault(change.path, []).extend(lines)
    return parts


def _kind(change: Change) -> str:
    old = change.old
    new = change.new
    if not old:
        words = ["new"]
    elif not new:
        words = ["deleted"]
    else:
        words = ["changed"]
    if change.old_path != change.path:
        words.append(f"renamed from {shown(change.old_path)}")
    if old and new and old.mode != new.mode:
        words.append(f"mode {old.mode} to {new.mode}")
    if new and new.mode == SYMLINK:
        words.append("a link")
    if new and new.mode == GITLINK:
        words.append("a submodule")
    if unread := left_out(change):
        words.append(f"left out here: {unread}")
    return ", ".join(words)


def _pieces(hunk: list[Line]) -> Iterator[_Piece]:
    piece = "...\n"
    lines: list[Line] = []
    rows = scrub("\n".join(line.text for line in hunk)).split("\n")  # A private key can span several lines.
    for line, words in zip(hunk, rows, strict=True):
        if len(words) > MAX_PART_SIZE:
            words = f"{words[:START_OF_A_LONG_LINE]} [...]"
        row = f"{line.new or line.old:>5} {line.mark} {text.escaped(words)}\n"
        if len(piece) + len(row) > MAX_PART_SIZE:
            yield _Piece(piece, lines)
            piece = ""
            lines = []
        piece += row
        lines.append(line)
    yield _Piece(piece, lines)
