"""Turns each target of `check` and `review` into a pair of trees."""

import re
from pathlib import Path
from typing import NamedTuple

from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich.git import diff, trees
from dietrich.git.repo import Repo


class Target(NamedTuple):
    parent: str | None
    """The commit whose tree is `base`."""
    base: str
    tree: str
    tip: str | None = None
    """The last commit of the change, if some of it is committed."""


def commit(repo: Repo, revision: str) -> str:
    if found := repo.resolve(revision):
        return found
    raise UsageError(
        f"`{revision}` is not a commit here.", "Name a branch, a tag, a commit or a range such as main..HEAD."
    )


def merge_base(repo: Repo, revision: str, other: str) -> str:
    if found := repo.ask("merge-base", commit(repo, revision), commit(repo, other)).text:
        return found
    raise UsageError(
        f"{revision} and {other} have no common history here.", "In a shallow clone, run `git fetch --unshallow`."
    )


def between(repo: Repo, parent: str | None, tip: str) -> Target:
    return Target(parent, repo.tree_of(parent), repo.tree_of(tip), tip)


def resolve(repo: Repo, revisions: str | None, staged: bool, base: str | None, patch: bytes | None) -> Target:
    if sum(map(bool, (revisions, staged or base, patch))) > 1:
        raise UsageError("There is more than one target.", "Give one of A..B, --staged, --base and --patch.")
    if revisions:
        start, dots, end = revisions.partition("..." if "..." in revisions else "..")
        if not dots:
            return between(repo, repo.resolve(f"{commit(repo, start)}^"), commit(repo, start))
        start = start or "HEAD"
        end = end or "HEAD"
        return between(repo, merge_base(repo, start, end) if dots == "..." else commit(repo, start), commit(repo, end))
    parent = merge_base(repo, base, "HEAD") if base else repo.head()
    start = repo.tree_of(parent)
    if patch:
        return Target(parent, start, trees.patched(repo, start, patch))
    return Target(parent, start, trees.staged(repo) if staged else trees.snapshot(repo), repo.head() if base else None)


def read_patch(path: Path) -> bytes:
    """Read a patch as bytes. PowerShell saves one as UTF-16 and Notepad adds a byte order mark, so undo both."""
    data = text.read_bytes(path, diff.MOST_BYTES)
    reading = text.reading_of(data)
    data = str(reading).encode() if reading.byte_order_mark else data.removeprefix(b"\xef\xbb\xbf")
    if re.search(rb"(?m)^\x1b\[[\d;]*m(diff |@@ |[-+])", data):  # It was made with `git diff --color`.
        data = re.sub(text.COLOUR.pattern.encode(), b"", data)
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    first = next((line for line in data.split(b"\n") if line.startswith((b"@@ ", b"diff "))), None)
    if first is None:
        raise UsageError(f"{path} holds no patch.", "Make one with `git diff` or `git format-patch`, in UTF-8.")
    if first.endswith(b"\r"):  # git ends its own lines with LF, so the whole patch was converted to CRLF.
        data = data.replace(b"\r\n", b"\n")
    return data if data.endswith(b"\n") else data + b"\n"
