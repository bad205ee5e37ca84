"""Tells quickly whether a working tree has changed. It asks git directly, because `dietrich.git` is slow to import."""

import hashlib
import os
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich_adapters import secrets

_FIELDS_BEFORE_THE_PATH = {b"1": 8, b"u": 10, b"?": 1}


class Place(NamedTuple):
    folder: Path
    """The folder that was asked about. It is the root, or lies below it."""
    root: Path
    git_dir: Path
    common_dir: Path


class Stamp(NamedTuple):
    digest: str
    """It changes with HEAD, and with every file that git does not ignore."""
    head: str | None
    is_clean: bool


def find(folder: Path) -> Place | None:
    done = _git(folder, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
    return None if done.returncode else Place(folder, *map(Path, os.fsdecode(done.stdout).rstrip("\n").split("\n")))


def stamp(place: Place) -> Stamp:
    flags = ("--porcelain=2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "--untracked-files=all")
    done = _git(place.root, "--no-optional-locks", "status", *flags)
    if done.returncode:
        cause = f"git status failed: {text.one_line(done.stderr.decode(errors='replace'), 400)}"
        raise Inconclusive(cause, "Fix that and try again.", "git")
    rows = done.stdout.split(b"\0")[:-1]
    head = rows[0].removeprefix(b"# branch.oid ").decode()
    changed = [row for row in rows if not row.startswith(b"#")]
    paths = [os.fsdecode(row.split(b" ", _FIELDS_BEFORE_THE_PATH[row[:1]])[-1]) for row in changed]
    digest = hashlib.sha256(ascii([head, changed, [_stat(place.root / path) for path in paths]]).encode()).hexdigest()
    return Stamp(digest, None if head == "(initial)" else head, not changed)


def ignored(place: Place, paths: list[str]) -> list[str]:
    return [path for path in paths if _git(place.root, "check-ignore", "-q", "--", path).returncode == 0]


def _stat(file: Path) -> tuple[int, int, int] | None:
    with suppress(OSError):
        found = file.lstat()
        return found.st_size, found.st_mtime_ns, found.st_ctime_ns
    return None


def _git(folder: Path, *args: str) -> subprocess.CompletedProcess[bytes]:
    argv = ["git", "-C", str(folder), *args]
    return subprocess.run(argv, env=secrets.environment(), stdin=subprocess.DEVNULL, capture_output=True)
