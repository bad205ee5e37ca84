"""Reads a patch without its repository. It may come from `git diff`, `git format-patch` or `diff -u`."""

import codecs
import os
import re

from dietrich.base.errors import UsageError
from dietrich.git import diff
from dietrich.git.diff import Change
from dietrich.git.listing import Entry

_HUNK = re.compile(rb"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_QUOTED = rb'"(?:\\.|[^"\\])*"'
_FILE = Entry("100644", "")


def read(patch: bytes) -> list[Change]:
    lines = patch.split(b"\n")
    at = 0
    in_header = False
    found: list[Change] = []
    while at < len(lines):
        line = lines[at]
        at += 1
        if line.startswith(b"diff --git "):
            path = _header_path(line.removeprefix(b"diff --git "))
            found.append(Change(path, path, _FILE, _FILE))
            in_header = True
        elif line.startswith(b"--- ") and [x[:3] for x in lines[at : at + 2]] == [b"+++", b"@@ "]:
            old, new = (_path(side[4:].partition(b"\t")[0]) for side in (line, lines[at]))
            if not in_header:
                found.append(Change(new or old, new or old, _FILE if old else None, _FILE if new else None))
            at += 1
        elif (header := _HUNK.match(line)) and found:
            end = _hunk_end(lines, at, *(int(count or 1) for count in header.groups()))
            in_header = False
            # A mail program may have trimmed an empty line of context.
            found[-1].hunks += diff.hunks(b"\n".join([b"", line, *(x or b" " for x in lines[at:end]), b""]))
            at = end
        elif in_header:
            _apply_header(found[-1], line)
    if not found:
        raise UsageError("The patch names no file.", "Make one with `git diff` or `git format-patch`.")
    diff.check_limits(len(found), len(patch))
    return found


def _hunk_end(lines: list[bytes], at: int, old: int, new: int) -> int:
    """Find the end of a hunk from its line counts, because a removed line may look like a `---` header."""
    while old > 0 or new > 0:
        mark = lines[at][:1] or b" " if at < len(lines) - 1 else b"?"
        if mark in b" -":
            old -= 1
        if mark in b" +":
            new -= 1
        at += 1
        if mark not in b" +-\\" or old < 0 or new < 0:
            raise UsageError(f"The patch is cut off or damaged near line {at}.", "Make it again with `git diff`.")
    return at


def _apply_header(change: Change, line: bytes) -> None:
    if mode := re.fullmatch(rb"(old|new|new file|deleted file) mode (\d+)", line):
        entry = Entry(mode[2].decode(), "")
        sides = {b"old": (entry, change.new), b"new": (change.old, entry), b"new file": (None, entry)}
        change.old, change.new = sides.get(mode[1], (entry, None))
    elif moved := re.fullmatch(rb"(?:rename|copy) (from|to) (.*)", line):
        setattr(change, "old_path" if moved[1] == b"from" else "path", _unquoted(moved[2]))
    elif line.startswith((b"Binary files ", b"GIT binary patch")):
        change.binary = True


def _header_path(both: bytes) -> str:
    """Return the path in a `diff --git` line. Its two halves name the same file, except in a rename.

    A rename has header lines of its own, which correct the paths later.
    """
    quoted = re.fullmatch(b"(%s) (%s)" % (_QUOTED, _QUOTED), both)
    old, new = quoted.groups() if quoted else (both[: len(both) // 2], both[len(both) // 2 + 1 :])
    return _unquoted(new) if old == new else _unquoted(new).partition("/")[2]


def _path(name: bytes) -> str:
    return "" if name == b"/dev/null" else re.sub(r"^[ab]/", "", _unquoted(name))


def _unquoted(name: bytes) -> str:
    if re.fullmatch(_QUOTED, name) and not re.search(rb"\\[^0-3abtnvfr\"\\]", name.replace(b"\\\\", b"")):
        name = codecs.decode(name[1:-1], "unicode_escape").encode("latin-1")
    return os.fsdecode(name)
