"""Stores a working tree without its large untracked files, and applies the change between two trees to a third."""

import tempfile
from pathlib import Path
from typing import Literal, NamedTuple

from dietrich.git import Entry, Repo, diff, trees
from dietrich.git.listing import GITLINK, SYMLINK
from dietrich_adapters.ecosystems import paths

LARGEST_UNTRACKED = 1 << 20

Side = Literal["ours", "theirs"]


class Snapshot(NamedTuple):
    tree: str
    left_out: list[str]
    """The large untracked files. They would fill the user's object store."""


def take(repo: Repo) -> Snapshot:
    litter = [f"--exclude={pattern}" for pattern in trees.LITTER]
    untracked = repo.git("ls-files", "-z", "--others", "--exclude-standard", *litter).fields
    large = [path for path in untracked if _is_large(repo.root / path) and not paths.is_lock_file(path)]
    return Snapshot(trees.snapshot(repo, map(trees.ignore_pattern, large)), large)


def _is_large(file: Path) -> bool:
    return file.is_file() and file.lstat().st_size > LARGEST_UNTRACKED


def merged(repo: Repo, ancestor: str, ours: str, theirs: str, winner: Side) -> str:
    """Merge three trees. `git merge-tree` cannot do that before git 2.45."""
    if ancestor == ours:
        return theirs
    if ancestor == theirs:
        return ours
    old_files, our_files, their_files = map(repo.files, (ancestor, ours, theirs))
    entries = {}
    for path in diff.changed_paths(repo, ancestor, theirs):
        old, our, their = (files.get(path) for files in (old_files, our_files, their_files))
        if our in (old, their):
            entries[path] = their
        else:
            entries[path] = _merged_file(repo, old, our, their, winner) or (our if winner == "ours" else their)
    return trees.edit(repo, ours, entries)


def _merged_file(repo: Repo, old: Entry | None, our: Entry | None, their: Entry | None, winner: Side) -> Entry | None:
    """Return None unless all three are text files."""
    if not (old and our and their) or {old.mode, our.mode, their.mode} & {GITLINK, SYMLINK}:
        return None
    with tempfile.TemporaryDirectory(prefix="dietrich-") as folder:
        files = [Path(folder, name) for name in ("ours", "ancestor", "theirs")]
        for file, content in zip(files, repo.blobs([our.id, old.id, their.id]), strict=True):
            file.write_bytes(content)
        done = repo.attempt("merge-file", "-p", f"--{winner}", *map(str, files))
    return None if done.code else Entry(our.mode if their.mode == old.mode else their.mode, repo.store(done.out))
