"""Puts the user's files and index back if git fails half way through a fast-forward.

git writes the files, then the index, and then the branch, and undoes nothing if a later step fails.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Self

from dietrich.git import diff
from dietrich.git.listing import GITLINK
from dietrich.git.repo import Repo
from dietrich.git.worktree import remove


class Rollback:
    """It holds a hard link to each file that will be replaced, so restoring needs no disk space."""

    def __init__(self, repo: Repo, old: str, new: str) -> None:
        self._repo = repo
        self._old = old
        self._new = new
        self.paths = diff.changed_paths(repo, repo.tree_of(old), repo.tree_of(new))
        self._folder = repo.git_dir / "dietrich-rollback"
        self._before = {path: _identity(repo.root / path) for path in self.paths}
        folders = {folder for path in self.paths for folder in (repo.root / path).parents}
        self._new_folders = {folder for folder in folders if not folder.is_dir()}
        self._index_before = _identity(repo.index)

    def __enter__(self) -> Self:
        remove(self._folder)
        self._folder.mkdir()
        for number, path in enumerate(self.paths):
            if self._before[path]:
                try:
                    os.link(self._repo.root / path, self._folder / str(number), follow_symlinks=False)
                except OSError:  # The git folder may be on another disk.
                    shutil.copy2(self._repo.root / path, self._folder / str(number), follow_symlinks=False)
        return self

    def __exit__(self, *error: object) -> None:
        remove(self._folder)

    def restore(self) -> None:
        root = self._repo.root
        written = {path for path in self.paths if _identity(root / path) != self._before[path] and self._is_gits(path)}
        for path in written:
            if _identity(root / path):
                (root / path).unlink()
        for folder in sorted(self._new_folders, reverse=True):
            with suppress(OSError):  # It holds something of the user's.
                folder.rmdir()
        for number, path in enumerate(self.paths):
            if path in written and self._before[path]:
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(self._folder / str(number), root / path)
        if written and _identity(self._repo.index) != self._index_before:
            listing = os.fsencode("".join(f"{path}\0" for path in self.paths))
            from_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
            self._repo.git("--literal-pathspecs", "reset", "-q", *from_stdin, self._old, stdin=listing)

    def _is_gits(self, path: str) -> bool:
        """Tell whether the file is gone, or holds the start of its new version. Else the user has just saved it."""
        file = self._repo.root / path
        entry = self._repo.files(self._new).get(path)
        if not _identity(file) or file.is_symlink():
            return True
        if not entry or entry.mode == GITLINK:
            return False
        wanted = self._repo.attempt("cat-file", "--filters", f"--path={path}", entry.id).out
        return wanted.startswith(file.read_bytes())


def _identity(file: Path) -> tuple[int, int, int] | None:
    """Return None for what is neither a file nor a link."""
    if not file.is_symlink() and not file.is_file():
        return None
    stat = file.lstat()
    return stat.st_ino, stat.st_size, stat.st_mtime_ns
