"""A folder outside the user's checkout that holds one tree.

The user's repository fills and reads it through a separate index. So the user's filters and line endings apply, and
every snapshot goes into the user's object store. The `.git` inside is a stand-in.
"""

import json
import os
import posixpath
import shutil
import stat
import time
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from dietrich.base.errors import Inconclusive
from dietrich.git import letter_case, trees
from dietrich.git.listing import GITLINK, with_folders
from dietrich.git.repo import OWN_IDENTITY, Repo
from dietrich.git.stand_in import StandIn
from dietrich_adapters.hashing import digest

_ATTRIBUTES = ".gitattributes"
FULL_CHECKOUT = ("-c", "core.sparseCheckout=false", "-c", "core.ignoreStat=false", "-c", "submodule.recurse=false")
_WITH_MODES = ("-c", "core.fileMode=true")  # The user's disk may know no file modes, but that of the checkouts does.
_CAREFUL_STATUS = ("-c", "core.untrackedCache=false", "-c", "core.checkStat=default", "-c", "core.trustctime=true")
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


def _make_readable(path: Path) -> None:
    _make_writable(path)
    for file in (Path(folder, name) for folder, _, names in os.walk(path) for name in names):
        if not file.is_symlink() and not os.access(file, os.R_OK):
            file.chmod(file.stat().st_mode | 0o600)


class WorkTree:
    def __init__(self, repo: Repo, path: Path, index: Path) -> None:
        self.repo = repo
        self.path = path
        self.view = replace(repo, root=path, index=index, env={**repo.env, "GIT_INDEX_FILE": str(index)})
        self.stand_in = StandIn(repo, path / ".git")
        self._last_load = index.with_name(f"{index.name}.loaded")
        """The file has the time of the last load, and holds a stamp of the rules by which git wrote the files."""
        # The user's core.ignoreCase describes the disk of their repository, which may be another.
        self._ignores_case = letter_case.is_ignored_at(index.parent)
        self._flags = (*FLAGS, "-c", f"core.ignoreCase={self._ignores_case}")

    def load(self, tree: str, head: str | None, keep: Iterable[str] = (), submodules: bool = True) -> None:
        """Make the folder hold this tree and nothing else, except what matches the ignore patterns in `keep`."""
        keep = list(keep)
        inner_checkouts = self.submodules(tree) if submodules else {}
        self._await_index()
        files = self.repo.files(tree)
        rules = digest(self.repo.conversion_stamp(), {path: files[path] for path in files.named([_ATTRIBUTES])})
        if not any(".." in folder.split("/") for folder in files.folders):  # git is about to refuse any other tree.
            self._reset_folders(tree)
            self._remove_outdated_files(tree, rules)
        try:
            self._fill(tree, keep)
        except Inconclusive as error:  # A test left something that git cannot overwrite.
            if error.disk_is_full:
                raise
            remove(self.path)
            self.view.index.unlink(missing_ok=True)
            self._fill(tree, keep)
        self._remove_what_git_overlooks(tree, inner_checkouts)
        remove(self.stand_in.folder)
        self.stand_in.write(self.view.index, head)
        self._last_load.write_text(rules)
        for path, inner in inner_checkouts.items():
            source = inner.repo
            commit = files[path].id
            if not source.resolve(commit):
                raise Inconclusive(f"The submodule {path} lacks commit {commit[:10]}.", "Run `git submodule update`.")
            inner.load(source.tree_of(commit), commit)

    def submodules(self, tree: str) -> dict[str, "WorkTree"]:
        """Return the checkouts of those of the tree's submodules that the user has."""
        files = self.repo.files(tree)
        if ".gitmodules" not in files:
            return {}
        index = self.view.index
        found = {}
        for path in files.of_mode(GITLINK):
            if (self.repo.root / path / ".git").exists() and (source := Repo.find(self.repo.root / path)):
                own_index = index.with_name(f"{index.name}-{path.replace('/', '-')}")
                found[path] = WorkTree(source, self.path / path, own_index)
        return found

    def reconnect(self, tree: str) -> None:
        """Name the objects anew, here and in the submodules, because the user's repository may have moved."""
        alternates = self.stand_in.folder / "objects/info/alternates"
        if alternates.is_file() and alternates.resolve() == alternates:  # An agent may have left a link.
            alternates.write_bytes(os.fsencode(f"{self.repo.common_dir / 'objects'}\n"))
        for path, inner in self.submodules(tree).items():
            if commit := inner.repo.resolve(self.repo.files(tree)[path].id):
                inner.reconnect(inner.repo.tree_of(commit))

    def _reset_folders(self, tree: str) -> None:
        """git leaves a folder's mode as it is, and obeys a .gitattributes that is not in the tree."""
        files = self.repo.files(tree)
        usual_mode = self.view.index.parent.stat().st_mode
        for folder in sorted({"", *files.folders}):  # Parents come first, so that no link is followed.
            place = Path(f"{self.path}/{folder}")
            if place.is_symlink() or not place.is_dir():
                remove(place)
                continue
            if place.stat().st_mode != usual_mode:
                place.chmod(usual_mode)
            if posixpath.join(folder, _ATTRIBUTES) not in files:
                remove(place / _ATTRIBUTES)

    def _remove_outdated_files(self, tree: str, rules: str) -> None:
        """Remove the files that were written by other rules or touched since, so that git writes them anew.

        git itself would miss new attributes, and a change that it does not store, such as that of a file's mode.
        """
        has_same_rules = self._last_load.exists() and self._last_load.read_text() == rules
        loaded_at = self._last_load.stat().st_ctime_ns if has_same_rules else 0
        for path in self.repo.files(tree):
            try:
                status = os.lstat(f"{self.path}/{path}")
            except OSError:
                continue
            if status.st_ctime_ns >= loaded_at and not stat.S_ISDIR(status.st_mode):
                Path(f"{self.path}/{path}").unlink()

    def _fill(self, tree: str, keep: list[str]) -> None:
        is_new = not self.path.exists()
        self.path.mkdir(parents=True, exist_ok=True)
        self.view.git(*self._flags, "read-tree", "--reset", "-u", tree)
        if self._ignores_case:
            letter_case.correct(self.path, self.repo.files(tree))
        if not is_new:
            self.view.git(*self._flags, "clean", "-ffdxq", *(f"--exclude={pattern}" for pattern in keep))

    def _remove_what_git_overlooks(self, tree: str, submodules: Collection[str]) -> None:
        """`git clean` leaves a `.git` in a tracked folder, and all in the folder of a submodule."""
        files = self.repo.files(tree)
        for folder in files.folders:
            if os.path.lexists(f"{self.path}/{folder}/.git"):
                remove(self.path / folder / ".git")
        for path in files.of_mode(GITLINK):
            if path not in submodules:
                remove(self.path / path)
                (self.path / path).mkdir()

    def _await_index(self) -> None:
        """Wait for the index lock. If Dietrich was killed, a git process that it started may still be running."""
        lock = Path(f"{self.view.index}.lock")
        deadline = time.monotonic() + 5
        while lock.exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        lock.unlink(missing_ok=True)

    def prepare_commit(self, parent: str, branch: str | None, hooks_folder: Path) -> None:
        """Make the stand-in what a commit hook expects: on this branch, with the loaded tree staged."""
        remove(self.stand_in.folder)
        self.stand_in.write(self.view.index, parent, branch)
        self.stand_in.take_all_settings(hooks_folder)

    def restore(self, paths: Collection[str]) -> None:
        """Restore these tracked files to how they were loaded."""
        listing = os.fsencode("".join(f"{path}\0" for path in paths))
        self.view.git(*self._flags, "checkout-index", "-fu", "-z", "--stdin", stdin=listing)

    def snapshot(self, leave_out: Collection[str] = (), opened: Collection[str] = ()) -> str:
        try:
            return trees.snapshot(self.view, leave_out, self._flags, opened, self._renamed_by_case())
        except Inconclusive:  # The files are Dietrich's own, so he may take back the right to read them.
            _make_readable(self.path)
            return trees.snapshot(self.view, leave_out, self._flags, opened, self._renamed_by_case())

    def _renamed_by_case(self) -> list[str]:
        """Return the loaded files whose name, or whose folder's name, is now in another letter case."""
        if not self._ignores_case:
            return []
        loaded = self.view.git(*self._flags, "ls-files", "-z").fields
        renamed = letter_case.misspelt(self.path, loaded)
        return [path for path in loaded if renamed.keys() & with_folders(path)]

    @property
    def inner(self) -> Repo:
        """The stand-in as a repository. The objects are named anew, because the user's repository may have moved."""
        folder = self.stand_in.folder
        objects = json.dumps(str(self.repo.common_dir / "objects"), ensure_ascii=False)
        return Repo(self.path, folder, folder, folder / "index", env={"GIT_ALTERNATE_OBJECT_DIRECTORIES": objects})

    def untracked(self, *options: str) -> list[str]:
        return self.view.git(*self._flags, "ls-files", "-z", "--others", *options).fields

    def created(self, leave_out: Iterable[str]) -> list[str]:
        """Return the new files that a snapshot would hold."""
        excluded = [f"--exclude={pattern}" for pattern in (*trees.LITTER, *leave_out)]
        return self.untracked("--exclude-standard", *excluded)

    def modified(self) -> list[str]:
        # Unlike `ls-files --modified`, `diff` checks the files with several threads.
        diff = (*self._flags, "-c", "diff.autoRefreshIndex=true", "diff", "-z", "--no-renames", "-O/dev/null")
        changed = self.view.git(*diff, "--name-only", "--ignore-submodules=dirty").fields
        if not changed:
            return []
        # git calls a file modified if it was committed with other line endings than its attributes now ask for.
        edited = {row.split("\t", 2)[2] for row in self.view.git(*diff, "--numstat", "--ignore-cr-at-eol").fields}
        return [path for path in changed if path in edited]

    def stage(self, paths: Iterable[str]) -> str:
        """Stage these files in the stand-in. Return its staged tree, which is then in the user's object store too.

        The stand-in's settings are not read, because a confined hook could have named a program in them.
        """
        index = self.stand_in.folder / "index"
        places = {"GIT_INDEX_FILE": str(index), "GIT_OBJECT_DIRECTORY": str(self.stand_in.folder / "objects")}
        inner = replace(self.view, index=index, env={**self.view.env, **self.inner.env, **places})
        still_tracked = set(inner.git("ls-files", "-z").fields).intersection(paths)
        listing = os.fsencode("".join(f"{path}\0" for path in still_tracked))
        inner.git(*FLAGS, "-c", "core.safecrlf=false", "update-index", "--remove", "-z", "--stdin", stdin=listing)
        tree = inner.git(*FLAGS, "write-tree").text
        self.repo.take_objects(inner, tree)
        return tree

    def merge(self, base: str, ours: str, theirs: str, labels: tuple[str, str]) -> tuple[str, list[str]]:
        """Return the merged tree, with conflict markers, and the conflicting paths. `ours` must be loaded first."""
        env = {**OWN_IDENTITY, f"GITHEAD_{ours}": labels[0], f"GITHEAD_{theirs}": labels[1]}
        merged = self.view.attempt(*self._flags, "merge-recursive", base, "--", ours, theirs, env=env)
        conflicts = self.view.git(*self._flags, "ls-files", "-z", "--unmerged").fields
        if merged.code and not conflicts:
            raise merged.error("git could not merge")
        return self.snapshot(), sorted({row.split("\t", 1)[1] for row in conflicts})
