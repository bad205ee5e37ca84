"""A checkout with all that the project's commands need: packages, carried files and variables."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dietrich.base import globs, text
from dietrich.base.errors import Inconclusive
from dietrich.git import Entry, Files, diff, trees
from dietrich.git.worktree import WorkTree, remove
from dietrich.model.reserved import NOTES
from dietrich.workspace import carry, launch
from dietrich.workspace.origin import Origin
from dietrich.workspace.slots import Slot
from dietrich_adapters import process, secrets
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.packages import Destination, Setup, SetupError
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS
from dietrich_adapters.hashing import digest, signature


class Checkout:
    def __init__(self, origin: Origin, slot: Slot, *, for_agent: bool = False) -> None:
        self.origin = origin
        self.slot = slot
        self.for_agent = for_agent
        self.worktree = WorkTree(origin.repo, slot.checkout, slot.index)
        self.path = slot.checkout
        self.cwd = self.path / origin.folder
        self.env: dict[str, str] = {}
        self.writable: list[Path] = []
        """The folders outside the checkout that its commands write to."""
        self._set_up_for = ""
        """The tree on which the `setup` command ran last."""

    def load(self, tree: str, also_carry: tuple[str, ...] = ()) -> None:
        """Make the checkout hold exactly this tree, and be ready for the project's commands."""
        with _translated_errors():
            setups = self._plan(tree)
            kept = [trees.ignore_pattern(path) for setup in setups for path in setup.kept]
            installed = self.provided_paths if self._set_up_for == tree and not also_carry else []
            self.worktree.load(tree, self.origin.head, [*kept, *installed])
            self.cwd.mkdir(parents=True, exist_ok=True)
            kept += map(trees.ignore_pattern, self._carry([*self.origin.settings.carry, *also_carry], tree))
            if self._install_packages(tree, setups):
                installed = [trees.ignore_pattern(path) for path in self.worktree.untracked("--directory")]
        self.slot.provided_paths.write_bytes(os.fsencode("\n".join([*kept, *installed])))

    def load_without(self, tree: str, names: list[str]) -> None:
        """Load the tree without these files. They stay in every snapshot, unless the agent writes others there."""
        files = self.origin.repo.files(tree)
        hidden = {path: files[path] for path in globs.below(names, files)}
        self.load(trees.edit(self.origin.repo, tree, dict.fromkeys(hidden)))
        self.slot.hidden_files.write_text(json.dumps(hidden))

    @property
    def provided_paths(self) -> list[str]:
        """Ignore patterns for what Dietrich has put here. They are kept on disk for the snapshot after a crash."""
        file = self.slot.provided_paths
        return os.fsdecode(file.read_bytes()).splitlines() if file.exists() else []

    def snapshot(self) -> str:
        """Return the tree that the checkout holds now."""
        repo = self.origin.repo
        tree = self.worktree.snapshot([*self.provided_paths, f"/{NOTES}"])
        hidden = json.loads(self.slot.hidden_files.read_text()) if self.slot.hidden_files.exists() else {}
        return trees.edit(repo, tree, {path: Entry(*hidden[path]) for path in hidden if path not in repo.files(tree)})

    def run(self, command: str, env: dict[str, str] | None = None, *also_writable: Path) -> process.Finished:
        return launch.run(self.origin, command, self.cwd, env or self.env, [self.path, *self.writable, *also_writable])

    def _plan(self, tree: str) -> list[Setup]:
        """Ask each ecosystem what it needs for this tree."""
        origin = self.origin
        changed = diff.changed_paths(origin.repo, origin.installed_for_tree, tree)
        if (foreign := list(filter(paths.of_kind("uninstallable"), changed))) and not origin.settings.setup:
            cause = f"The dependencies in {text.some(foreign)} changed, and Dietrich cannot install those."
            raise SetupError(cause, "Have the `setup` setting install them.")
        caches = self.slot.caches if self.for_agent else None
        if caches:
            caches.mkdir(exist_ok=True)
        old = Files(origin.repo, origin.installed_for_tree)
        new = Files(origin.repo, tree)
        has_setup = bool(origin.settings.setup)
        destination = Destination(origin.user, self.path, old, new, changed, has_setup, caches, origin.cancel)
        setups = [one.prepare(destination) for one in ECOSYSTEMS]
        folders = [*filter(None, [caches]), *(folder for setup in setups for folder in setup.folders)]
        self.writable = [folder for folder in folders if not folder.is_relative_to(self.path)]
        return setups

    def _carry(self, patterns: list[str], tree: str) -> list[str]:
        """Copy the user's ignored files in, and return their paths. An agent gets no secret file."""
        root = self.origin.repo.root
        carried = []
        for name in carry.files(root, patterns):
            is_inside = (self.path / name).resolve().is_relative_to(self.path)  # The change may have put a link there.
            if (
                is_inside
                and name not in self.origin.repo.files(tree)
                and not (self.for_agent and carry.is_secret(name))
            ):
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(root / name, self.path / name)
                carried.append(name)
        return carried

    def _install_packages(self, tree: str, setups: list[Setup]) -> bool:
        """Bring the packages in, unless they are still as they were left. Return whether any command ran."""
        setup_command = self.origin.settings.setup
        folders = [folder for setup in setups for folder in setup.folders]
        recipes = [(setup.recipe, setup.commands, setup.optional_commands) for setup in setups]

        def current_stamp() -> str:
            return digest(self.origin.packages, setup_command, recipes, *map(signature, folders))

        stamp = self.slot.packages_stamp
        is_stale = not stamp.exists() or stamp.read_text() != current_stamp()
        if is_stale:
            stamp.unlink(missing_ok=True)
            for folder in folders:
                remove(folder)
            for setup in setups:
                setup.fill()
        self.env = secrets.environment()
        for setup in setups:
            setup.activate(self.env)
        runs_setup = bool(setup_command) and (is_stale or self._set_up_for != tree)
        if setup_command and runs_setup and (finished := self.run(setup_command)).code:
            cause = f"The `setup` command failed: `{setup_command}`."
            raise Inconclusive(cause, "Fix it, or change the setting.", "setup", text.clip(finished.output, 2000))
        ran_installs = is_stale and self._run_installs(setups)
        if is_stale or runs_setup:
            stamp.write_text(current_stamp())
        self._set_up_for = tree if setup_command else ""
        return runs_setup or ran_installs

    def _run_installs(self, setups: list[Setup]) -> bool:
        required = [command for setup in setups for command in setup.commands]
        commands = [*required, *(command for setup in setups for command in setup.optional_commands)]
        for command in commands:
            finished = self.run(command)
            if finished.code and command in required and not self.for_agent:  # An agent may be about to fix that.
                cause = f"The changed dependencies could not be installed: `{command}`."
                remedy = "Check the versions, and that their registry can be reached."
                raise Inconclusive(cause, remedy, "upgrade", text.clip(finished.output, 2000))
        if commands:
            self.worktree.restore()  # An installer may have rewritten its lock file.
        return bool(commands)


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except SetupError as error:
        cause, remedy = error.args
        raise Inconclusive(cause, remedy, "upgrade") from None
