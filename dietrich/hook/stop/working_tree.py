"""Tells quickly whether a working tree has changed. It stores nothing, unlike a snapshot."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dietrich.git.command import execute

_FIELDS_BEFORE_THE_PATH = {b"1": 8, b"u": 10, b"?": 1}
_SUBMODULE_WITH_EDITS = re.compile(rb"1 .. S.(M.|.U) ")


class Place(NamedTuple):
    folder: Path
    """The folder that was asked about. It is the root, or lies below it."""
    root: Path
    common_dir: Path


class Stamp(NamedTuple):
    digest: str
    """It changes with HEAD, and with every file that git does not ignore."""
    head: str | None
    branch: str
    is_clean: bool


def find(folder: Path) -> Place | None:
    done = execute(folder, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir")
    return None if done.code else Place(folder, *map(Path, os.fsdecode(done.out).rstrip("\n").split("\n")))


def stamp(place: Place) -> Stamp:
    flags = ("--porcelain=2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "--untracked-files=all")
    done = execute(place.root, "--no-optional-locks", "status", *flags)
    if done.code:
        raise done.error("git status failed")
    rows = done.out.split(b"\0")[:-1]
    head = rows[0].removeprefix(b"# branch.oid ").decode()
    branch = rows[1].removeprefix(b"# branch.head ").decode(errors="surrogateescape")
    changed = [row for row in rows if not row.startswith(b"#")]
    digest = hashlib.sha256(ascii([head, changed, [_state(place, row) for row in changed]]).encode()).hexdigest()
    return Stamp(digest, None if head == "(initial)" else head, branch, not changed)


def commits_since(place: Place, time: int) -> list[str]:
    return execute(place.root, "rev-list", f"--max-age={time}", "--branches", "--remotes").text.split()


def ignored(place: Place, paths: list[str]) -> list[str]:
    return [path for path in paths if execute(place.root, "check-ignore", "-q", "--", path).code == 0]


def _state(place: Place, row: bytes) -> object:
    """Return something that changes with each further edit to the path in this row of `git status`."""
    file = place.root / os.fsdecode(row.split(b" ", _FIELDS_BEFORE_THE_PATH[row[:1]])[-1])
    if _SUBMODULE_WITH_EDITS.match(row):
        return stamp(place._replace(root=file)).digest
    with suppress(OSError):
        found = file.lstat()
        return found.st_size, found.st_mtime_ns, found.st_ctime_ns
    return None
