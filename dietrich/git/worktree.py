"""A folder outside the user's checkout that holds one tree.

The user's repository fills and reads it through a separate index. So the user's filters and line endings apply, and
every snapshot goes into the user's object store. The `.git` inside is a stand-in.
"""

import os
import shutil
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from dietrich.base.errors import Inconclusive
from dietrich.git import trees
from dietrich.git.listing import GITLINK
from dietrich.git.repo import OWN_IDENTITY, Repo
from dietrich.git.stand_in import StandIn

FULL_CHECKOUT = ("-c", "core.sparseCheckout=false", "-c", "core.ignoreStat=false", "-c", "submodule.recurse=false")
_WITH_MODES = ("-c", "core.fileMode=true")  # The user's disk may know no file modes, but that of the checkouts does.
_CAREFUL_STATUS = ("-c", "core.untrackedCache=false", "-c", "core.checkStat=default")
FLAGS = (*trees.OWN_INDEX, *FULL_CHECKOUT, *_WITH_MODES, *_CAREFUL_STATUS)


def remove(path: Path) -> None:
    """Remove a file or a folder, even if a test made it read-only."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        _make_writable(path)
        shutil.rmtree(path)


def _make_writable(path: Path) -> None:
    path.chmod(0o700)
    for folder, names, _ in os.walk(path):
        for child in (Path(folder, name) for name in names):
            if not child.is_symlink():
                child.chmod(0o700)


class WorkTree:
    def __init__(self, repo: Repo, path: Path, index: Path) -> None:
        self.repo = repo
        self.path = path
        self.view = replace(repo, root=path, index=index, env={**repo.env, "GIT_INDEX_FILE": str(index)})
        self.submodules: dict[str, WorkTree] = {}
        self._stand_in = StandIn(repo, path / ".git")

    def load(self, tree: str, head: str | None, keep: Iterable[str] = (), submodules: bool = True) -> None:
        """Make the folder hold this tree and nothing else, except what matches the ignore patterns in `keep`."""
        keep = list(keep)
        sources = self._submodule_sources(tree) if submodules else {}
        self._await_index()
        try:
            self._fill(tree, keep)
        except Inconclusive:  # A test left something that git cannot overwrite.
            remove(self.path)
            self.view.index.unlink(missing_ok=True)
            self._fill(tree, keep)
        self.write_git_dir(head)
        self.submodules = {}
        for path, source in sources.items():
            commit = self.repo.files(tree)[path].id
            if not source.resolve(commit):
                raise Inconclusive(f"The submodule {path} lacks commit {commit[:10]}.", "Run `git submodule update`.")
            index = self.view.index.with_name(f"{self.view.index.name}-{path.replace('/', '-')}")
            self.submodules[path] = WorkTree(source, self.path / path, index)
            self.submodules[path].load(source.tree_of(commit), commit)

    def _fill(self, tree: str, keep: list[str]) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        self.view.git(*FLAGS, "read-tree", "--reset", "-u", tree)
        self.view.git(*FLAGS, "clean", "-ffdxq", *(f"--exclude={pattern}" for pattern in keep))

    def _await_index(self) -> None:
        """Wait for the index lock. If Dietrich was killed, a git process that it started may still be running."""
        lock = Path(f"{self.view.index}.lock")
        deadline = time.monotonic() + 5
        while lock.exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        lock.unlink(missing_ok=True)

    def _submodule_sources(self, tree: str) -> dict[str, Repo]:
        files = self.repo.files(tree)
        linked = files.of_mode(GITLINK) if ".gitmodules" in files else []
        found = {path: Repo.find(self.repo.root / path) for path in linked if (self.repo.root / path / ".git").exists()}
        return {path: source for path, source in found.items() if source}

    def write_git_dir(self, head: str | None) -> None:
        remove(self._stand_in.folder)
        self._stand_in.write(self.view.index, head)

    def prepare_commit(self, parent: str, branch: str | None, hooks_folder: Path) -> None:
        """Make the stand-in what a commit hook expects: on this branch, with the loaded tree staged."""
        remove(self._stand_in.folder)
        self._stand_in.write(self.view.index, parent, branch)
        self._stand_in.take_all_settings(hooks_folder)

    def commit_loaded(self, tree: str, head: str | None) -> None:
        """Make the loaded tree HEAD in the stand-in, so that `git status` shows nothing there."""
        self._stand_in.commit(tree, head)

    def ignore(self, patterns: list[str]) -> None:
        """Keep these paths out of `git status` in the stand-in."""
        self._stand_in.ignore(patterns)

    def restore(self) -> None:
        """Restore the tracked files to how they were loaded."""
        self.view.git(*FLAGS, "checkout-index", "-afu")

    def snapshot(self, leave_out: Iterable[str] = ()) -> str:
        return trees.snapshot(self.view, leave_out, (*FULL_CHECKOUT, *_WITH_MODES))

    def untracked(self, *options: str) -> list[str]:
        return self.view.git(*FLAGS, "ls-files", "-z", "--others", *options).fields

    def created(self, leave_out: Iterable[str]) -> list[str]:
        """Return the new files that a snapshot would hold."""
        return self.untracked("--exclude-standard", *(f"--exclude={one}" for one in (*trees.LITTER, *leave_out)))

    def modified(self) -> list[str]:
        # Unlike `ls-files --modified`, `diff` checks the files with several threads.
        diff = (*FLAGS, "-c", "diff.autoRefreshIndex=true", "diff", "-z", "--no-renames", "-O/dev/null")
        changed = self.view.git(*diff, "--name-only", "--ignore-submodules=dirty").fields
        if not changed:
            return []
        # git calls a file modified if it was committed with other line endings than its attributes now ask for.
        edited = {row.split("\t", 2)[2] for row in self.view.git(*diff, "--numstat", "--ignore-cr-at-eol").fields}
        return [path for path in changed if path in edited]

    def stage(self, paths: Iterable[str]) -> str:
        """Stage these files in the stand-in. Return its staged tree, which is then in the user's object store too."""
        folder = self._stand_in.folder
        inner = Repo(self.path, folder, folder, folder / "index")
        still_tracked = set(inner.git("ls-files", "-z").fields).intersection(paths)
        listing = os.fsencode("".join(f"{path}\0" for path in still_tracked))
        inner.git(*FLAGS, "-c", "core.safecrlf=false", "update-index", "--remove", "-z", "--stdin", stdin=listing)
        tree = inner.git(*FLAGS, "write-tree").text
        pack = inner.git("pack-objects", "-q", "--revs", "--local", "--stdout", stdin=f"{tree}\n".encode()).out
        self.repo.git("unpack-objects", "-q", stdin=pack)
        return tree

    def edited_submodules(self) -> list[str]:
        return [path for path, inner in self.submodules.items() if inner.modified()]

    def merge(self, base: str, ours: str, theirs: str) -> tuple[str, list[str]]:
        """Return the merged tree, with conflict markers, and the conflicting paths. `ours` must be loaded first."""
        env = {**OWN_IDENTITY, f"GITHEAD_{ours}": "the branch", f"GITHEAD_{theirs}": "this run"}
        merged = self.view.attempt(*FLAGS, "merge-recursive", base, "--", ours, theirs, env=env)
        conflicts = self.view.git(*FLAGS, "ls-files", "-z", "--unmerged").fields
        if merged.code and not conflicts:
            raise merged.error("git could not merge")
        return self.snapshot(), sorted({row.split("\t", 1)[1] for row in conflicts})
