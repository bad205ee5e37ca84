"""Decodes text files in the common encodings, and escapes and shortens text for display."""

import os
import re
import sys
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

from dietrich.base.errors import UsageError
from dietrich_adapters.secrets import scrub

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

LARGEST_FILE = 1 << 20
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_REFERENCE = re.compile(r"(?i)([#!]|\bGH-|/(?:issues|work_items|pulls?|merge_requests)/)(\d+)")
COLOUR = re.compile(r"\x1b\[[\d;]*m")
_CODE_OR_HIDDEN = re.compile(r"(?s)(```.*?```|`[^`\n]*`)|<!--.*?-->")
_ANY_BYTES = "latin_1"
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252", _ANY_BYTES]


def reading_of(data: bytes) -> "CharsetMatch":
    """Take the first encoding that fits. The library's own favourite is often wrong for a short text."""
    from charset_normalizer import from_bytes

    readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=inf, preemptive_behaviour=False)
    return min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding))


def decode(data: bytes) -> str:
    """Decode a file that a person saved, and turn every line ending into \\n. The output of programs is UTF-8."""
    return _normalized(str(reading_of(data)))


def _normalized(text: str) -> str:
    return text.replace("\ufeff", "").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def read_bytes(path: Path, limit: int) -> bytes:
    """Read a file that the user named, or stdin for `-`."""
    is_stdin = str(path) == "-"
    try:
        with open(sys.stdin.fileno() if is_stdin else path, "rb", closefd=not is_stdin) as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.", "Check the path.") from None
    if len(data) > limit:
        raise UsageError(f"{path} is larger than the limit of {limit >> 20} MB.", "Give a smaller one.")
    return data


def read(path: Path) -> str:
    reading = reading_of(read_bytes(path, LARGEST_FILE))
    if reading.encoding == _ANY_BYTES or "\0" in str(reading):
        cause = f"{path} is not a text file in UTF-8, Windows-1252, or UTF-16 with a byte order mark."
        raise UsageError(cause, "Save it as plain UTF-8 text.")
    return COLOUR.sub("", _normalized(str(reading)))  # The file may be saved terminal output.


def escaped(text: str) -> str:
    """Escape control characters, characters that reorder a line, and bytes that are not valid UTF-8."""
    return _UNSAFE.sub(lambda char: char[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def plain(text: str) -> str:
    """Escape everything that a terminal or a CI runner would treat as a command, and remove all secrets."""
    text = escaped(scrub(text))
    return re.sub(r"##(?=\w*\[)", "## ", re.sub(r"(?m)^([^\S\n]*):(?=:)", r"\1: ", text))


def unlinked(text: str, own_words: str = "") -> str:
    """Put a space of no width into each reference to an issue, unless the user's own words have it too."""
    allowed = {found[0] for found in _REFERENCE.finditer(own_words)}
    return _REFERENCE.sub(lambda found: found[0] if found[0] in allowed else f"{found[1]}\u200b{found[2]}", text)


def without_mentions(text: str) -> str:
    return text.replace("@", "@\u200b")


def replace_file(path: Path, content: str | bytes) -> None:
    """Write the file atomically. If it is a symlink, write its target."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{os.getpid()}")
    draft.write_bytes(content.encode() if isinstance(content, str) else content)
    draft.replace(path)


def fence(content: str, language: str = "") -> str:
    """Return a Markdown code block whose fence is too long for the content to close it."""
    ticks = "`" * max(3, 1 + max(map(len, re.findall("`+", content)), default=0))
    return f"{ticks}{language}\n{content}\n{ticks}"


def clip(text: str, size: int) -> str:
    """Shorten the text by cutting out its middle."""
    text = text.strip("\n").rstrip()
    return text if len(text) <= size else f"{text[: size // 3]}\n[...]\n{text[-size * 2 // 3 :]}"


def visible(markdown: str, size: int) -> str:
    """Shorten a forge's text and drop its HTML comments, because a user who read it in a browser has not seen them."""
    shown = _CODE_OR_HIDDEN.sub(lambda found: found[1] or "", clip(markdown, 2 * size))
    return clip(escaped(shown), size)


def one_line(text: str, size: int = 100) -> str:
    line = " ".join(text.split())
    return line if len(line) <= size else f"{line[: size - 3].rstrip()}..."


def some(names: list[str], most: int = 5) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
