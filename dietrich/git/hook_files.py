"""Copies the user's hooks into one of Dietrich's checkouts, each to the place that it has in the user's.

A hook often finds the repository through its own path. So it must start from the checkout, or it would judge and edit
the user's files. Its text is still the user's, so that a change cannot switch off the hook that judges it.
"""

import os
import re
import shutil
from pathlib import Path

from dietrich.git.repo import Repo
from dietrich.git.worktree import remove

COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg")
PRE_COMMIT_SETTINGS = ".pre-commit-config.yaml"
_GITS_OWN = re.compile(
    r"objects|refs|reftable|packed-refs|logs|worktrees|modules|config(\.worktree)?|commondir|gitdir|shallow|[A-Z_]+"
    r"|index|sharedindex\..*|.*\.lock|rebase-.*|sequencer|rr-cache|fsmonitor--.*|lfs|annex|svn|git-crypt|dietrich"
)


def lefthook_settings(root: Path) -> list[Path]:
    files = [*root.glob("lefthook*"), *root.glob(".lefthook*"), *root.glob(".config/lefthook*")]
    return sorted(file for file in files if file.suffix in (".yml", ".yaml", ".toml", ".json", ".jsonc"))


def husky_scripts(hooks_folder: Path) -> Path | None:
    """Return the folder with the user's own scripts, if husky is in charge. Since husky 9, git starts stubs in `_`."""
    if hooks_folder.name == "_":
        return hooks_folder.parent
    return hooks_folder if hooks_folder.name == ".husky" else None


class HookFiles:
    def __init__(self, repo: Repo, checkout: Path, tree: str) -> None:
        self._repo = repo
        self._checkout = checkout
        self._files = repo.files(tree)
        self._places = {repo.git_dir: checkout / ".git", repo.common_dir: checkout / ".git", repo.root: checkout}
        if repo.common_dir.name == ".git":  # The hooks of a linked worktree may be links into the main one.
            self._places.setdefault(repo.common_dir.parent, checkout)
        self._seen: set[Path] = set()
        self._user_hooks = repo.hooks_folder.resolve()
        self.folder = self._counterpart(self._user_hooks)
        """Where the hooks are started from."""
        self.written: list[str] = []
        """The paths in the checkout that now differ from its tree."""

    def copy(self, base: str) -> None:
        """`base` is the tree before the change. Settings that it holds are left as the change has them."""
        repo = self._repo
        for path in repo.common_dir.iterdir():
            if not _GITS_OWN.fullmatch(path.name) and path.name != "info":
                self._copy(path)
        for path in repo.common_dir.glob("info/*"):
            if path.name not in ("exclude", "sparse-checkout", "refs"):
                self._copy(path)
        self._copy(self._user_hooks)
        if scripts := husky_scripts(self._user_hooks):
            self._copy(scripts)
        for path in (repo.root / PRE_COMMIT_SETTINGS, *lefthook_settings(repo.root)):
            name = str(path.relative_to(repo.root))
            if name not in repo.files(base) and name not in self._files:
                self._copy(path)

    def command_for_checkout(self, command: str) -> str:
        """Copy the script that a hook in git's settings starts, and return the command with its paths moved."""
        program = command.strip().partition(" ")[0].strip("\"'")
        script = Path(os.path.normpath(self._repo.root / program))
        is_in_repository = "/" in program and script.is_relative_to(self._repo.root) and script.is_file()
        if is_in_repository and self._repo.attempt("check-ignore", "-q", "--", str(script)).code == 1:
            self._copy(script)
        return self._with_paths_into_checkout(command)

    def _counterpart(self, path: Path) -> Path:
        """Return the same place in the checkout. A path outside the repository stays as it is."""
        for theirs, ours in self._places.items():
            if path.is_relative_to(theirs):
                return ours / path.relative_to(theirs)
        return path

    def _copy(self, path: Path) -> None:
        copy = self._counterpart(path)
        # A folder of packages in the checkout may be a link to the user's, and nothing must be written there.
        if path in self._seen or not copy.parent.resolve().is_relative_to(self._checkout):
            return
        self._seen.add(path)
        if path.is_symlink():
            target = Path(os.path.realpath(path))
            self._copy(target)
            if os.path.realpath(copy) != os.path.realpath(self._counterpart(target)):
                self._make_room(copy)
                copy.symlink_to(self._counterpart(target))
        elif path.is_dir():
            for child in self._children(path):
                self._copy(child)
        elif path.is_file():
            self._copy_file(path, copy)

    def _children(self, folder: Path) -> list[Path]:
        """A folder such as `scripts` holds more than hooks, and the hooks must see the rest as the change has it."""
        if re.search(r"^\.git/|hook|husky|(^|/)_$", str(self._counterpart(folder).relative_to(self._checkout))):
            return list(folder.iterdir())
        return [folder / name for name in COMMIT_HOOKS]

    def _copy_file(self, path: Path, copy: Path) -> None:
        content = path.read_bytes()
        if content.startswith(b"#!"):
            content = os.fsencode(self._with_paths_into_checkout(os.fsdecode(content)))
        if copy.is_file() and copy.read_bytes() == content and os.access(copy, os.X_OK) == os.access(path, os.X_OK):
            return
        self._make_room(copy)
        copy.write_bytes(content)
        shutil.copymode(path, copy)

    def _with_paths_into_checkout(self, script: str) -> str:
        """An installer may have written the repository's path into a hook. That to an ignored program must stay."""

        def moved(found: re.Match[str]) -> str:
            name = found[1].strip("/")
            is_copied = name in self._files or name in self._files.folders or name in self.written
            return f"{self._checkout}{found[1]}" if not name or is_copied or name.startswith(".git/") else found[0]

        return re.sub(rf"(?<![\w./-]){re.escape(str(self._repo.root))}((?:/[\w./-]*)?)(?![\w.-])", moved, script)

    def _make_room(self, copy: Path) -> None:
        remove(copy)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if not copy.is_relative_to(self._checkout / ".git"):
            self.written.append(str(copy.relative_to(self._checkout)))
