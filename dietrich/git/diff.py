"""Reads the difference between two trees. The user's git settings do not affect the result."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from dietrich.base.errors import UsageError
from dietrich.git.listing import GITLINK, Entry
from dietrich.git.repo import Repo
from dietrich_adapters.ecosystems import paths

LARGEST_TEXT = 20 << 20
MOST_BYTES = 20 << 20
MOST_FILES = 5000
LIMITS_OF_CHECK = {"files": 20_000, "changed lines": 1_000_000, "MB": 100}
MOST_PATHS_IN_A_CALL = 200
_DIFF = (
    *("--literal-pathspecs", "-c", "diff.suppressBlankEmpty=false", "-c", f"core.bigFileThreshold={LARGEST_TEXT}"),
    *("diff-tree", "-r", "-M", "--indent-heuristic", "--full-index", "--ignore-submodules=none"),
)


class TooLarge(UsageError):
    pass


class Line(NamedTuple):
    mark: str
    """`+`, `-` or a space."""
    old: int | None
    new: int | None
    text: str


@dataclass
class Change:
    old_path: str
    path: str
    old: Entry | None
    new: Entry | None
    hunks: list[list[Line]] = field(default_factory=list)
    binary: bool = False
    size: int = 0
    old_size: int = 0
    magic_number: bytes = b""
    """The first four bytes of a binary file."""
    has_crlf: bool = False
    """A line of its hunks ends so. Their text does not show that."""

    @property
    def paths(self) -> list[str]:
        """The path, or both paths of a rename."""
        return list(dict.fromkeys([self.old_path, self.path]))

    def lines(self, marks: str) -> list[Line]:
        return [line for hunk in self.hunks for line in hunk if line.mark in marks]


def text_of(changes: list[Change], mark: str) -> str:
    """Join all added lines, or all removed ones."""
    return "\n".join(line.text for change in changes for line in change.lines(mark))


def changed_paths(repo: Repo, base: str, tree: str) -> list[str]:
    return repo.raw_diff(base, tree)[1::2]


def patch(repo: Repo, base: str, tree: str) -> bytes:
    return repo.git("-c", "core.quotepath=false", *_DIFF, "-p", "--binary", base, tree).out


def check_limits(files: int, size: int) -> None:
    if files > MOST_FILES or size > MOST_BYTES:
        actual = f"has {files:,} files" if files > MOST_FILES else f"is larger than {MOST_BYTES >> 20} MB"
        cause = f"The diff {actual}, and a review takes at most {MOST_BYTES >> 20} MB or {MOST_FILES:,} files."
        raise TooLarge(cause, "Review it a few commits at a time.")


def refuse_too_large_for_check(repo: Repo, base: str, tree: str) -> None:
    """This parses nothing, and so is quick."""

    def limit(unit: str, size: float) -> None:
        if size > LIMITS_OF_CHECK[unit]:
            raise TooLarge(
                f"The diff has {size:,.0f} {unit}, and `check` takes at most {LIMITS_OF_CHECK[unit]:,}.",
                "Put generated files in .gitignore, or stage a part and run `dietrich check --staged`. "
                "Check a range a few commits at a time.",
            )

    limit("files", len(changed_paths(repo, base, tree)))
    out = repo.git(*_DIFF, "-p", base, tree).out
    headers = 2 * out.count(b"\n+++ ")
    limit("changed lines", out.count(b"\n+") + out.count(b"\n-") - headers)
    limit("MB", len(out) / (1 << 20))


def changes(repo: Repo, base: str, tree: str, limited: bool = False) -> list[Change]:
    """Return the changed files. The gate, the review and the landing share them, so no caller may edit one."""
    if limited:
        check_limits(len(changed_paths(repo, base, tree)), 0)
    size, found = repo.remembered(("changes", base, tree), lambda: _changes(repo, base, tree, limited))
    if limited:
        check_limits(0, size)
    return list(found)


def _changes(repo: Repo, base: str, tree: str, limited: bool) -> tuple[int, list[Change]]:
    """Return the size of the patch too."""
    out = repo.git(*_DIFF, "-z", "--raw", "-p", base, tree).out
    if limited:
        check_limits(0, len(out))
    found = _read(out)
    sides = [side.id for change in found for side in (change.old, change.new) if side and side.mode != GITLINK]
    rows = repo.git("cat-file", "--batch-check", stdin="\n".join(sides).encode()).text.splitlines() if sides else []
    sizes = {row[0]: int(row[2]) for row in map(str.split, rows) if len(row) == 3}
    for change in found:
        change.size = sizes.get(change.new.id, 0) if change.new else 0
        change.old_size = sizes.get(change.old.id, 0) if change.old else 0
    # `-diff` in .gitattributes makes text look binary, and so a change could hide itself.
    hidden = []
    for change, content in _with_contents(repo, [change for change in found if change.binary]):
        if b"\0" in content[:8000] and not _is_source(change.path, content):
            change.magic_number = content[:4]
        else:
            hidden.append(change)
    for start in range(0, len(hidden), MOST_PATHS_IN_A_CALL):
        _read_as_text(repo, base, tree, hidden[start : start + MOST_PATHS_IN_A_CALL])
    return len(out), found


def _is_source(path: str, content: bytes) -> bool:
    """Several languages accept a NUL byte in a comment. Video shares a suffix with TypeScript, and is not UTF-8."""
    return bool(paths.language(path)) and content.decode(errors="replace").encode() == content


def _with_contents(repo: Repo, found: list[Change]) -> Iterator[tuple[Change, bytes]]:
    """Yield the last version of each file that is small enough for text. They are read in batches, to save memory."""
    batches: dict[int, list[tuple[Change, str]]] = defaultdict(list)
    total = 0
    for change in found:
        if (side := change.new or change.old) and max(change.size, change.old_size) <= LARGEST_TEXT:
            total += change.size if change.new else change.old_size
            batches[total // LARGEST_TEXT].append((change, side.id))
    for batch in batches.values():
        yield from zip((change for change, _ in batch), repo.blobs([id for _, id in batch]), strict=True)


def _read_as_text(repo: Repo, base: str, tree: str, hidden: list[Change]) -> None:
    """Give these changes their hunks."""

    def read(names: list[str]) -> list[Change]:
        return _read(repo.git(*_DIFF, "-z", "--raw", "-p", "--text", base, tree, "--", *names).out)

    all_paths = [path for change in hidden for path in change.paths]
    together = {(change.old_path, change.path): [change] for change in read(all_paths)}
    for change in hidden:
        # Among fewer files, git may find other renames than it did among all.
        parts = together.get((change.old_path, change.path)) or read(change.paths)
        change.hunks = [hunk for part in parts for hunk in part.hunks]
        change.has_crlf = any(part.has_crlf for part in parts)
        change.binary = False


def _read(out: bytes) -> list[Change]:
    """Take the paths from the raw records, because those in a patch's headers are quoted and ambiguous."""
    raw, _, body = out.partition(b"\0\0")
    if not raw:
        return []
    fields = iter(raw.split(b"\0"))
    chunks = iter(re.split(rb"(?m)^diff --git ", body)[1:])
    found = []
    for record in fields:
        old_mode, new_mode, old_id, new_id, status = record[1:].decode().split()
        old_path = os.fsdecode(next(fields))
        path = os.fsdecode(next(fields)) if status[0] == "R" else old_path
        old = Entry(old_mode, old_id)
        new = Entry(new_mode, new_id)
        change = Change(old_path, path, None if status == "A" else old, None if status == "D" else new)
        for _part in range(2 if status == "T" else 1):  # A file that becomes a symlink has two patches.
            header, start, rest = next(chunks).partition(b"\n@@ ")
            if start:
                change.hunks += hunks(start + rest)
                change.has_crlf |= b"\r\n" in rest
            change.binary |= b"\nBinary files " in header
        found.append(change)
    return found


def hunks(body: bytes) -> list[list[Line]]:
    """Parse the hunks of one file. `body` starts at the newline before the first `@@`."""
    from unidiff.patch import PatchSet

    (file,) = PatchSet("--- a\n+++ b" + body.decode(errors="surrogateescape"))
    return [
        [
            Line(line.line_type, line.source_line_no, line.target_line_no, line.value.rstrip("\r\n"))
            for line in hunk
            if line.is_added or line.is_removed or line.is_context
        ]
        for hunk in file
    ]
