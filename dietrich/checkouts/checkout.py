"""A checkout with all that the project's commands need: packages, carried files and variables."""

import json
import os
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from dietrich.base import globs, text
from dietrich.base.errors import Inconclusive
from dietrich.checkouts import carry, environment, launch, siblings
from dietrich.checkouts.confinement import Confinement
from dietrich.checkouts.installs import Installed, Plan
from dietrich.checkouts.origin import Origin
from dietrich.checkouts.slots import Slot
from dietrich.git import Entry, trees
from dietrich.git.worktree import WorkTree
from dietrich.model.reserved import NOTES, SCRATCH
from dietrich_adapters import process, secrets
from dietrich_adapters.ecosystems.files import is_below
from dietrich_adapters.ecosystems.packages import Setup, SetupError
from dietrich_adapters.ecosystems.shell_lines import folder_of


class Checkout:
    def __init__(self, origin: Origin, slot: Slot, *, for_agent: bool = False) -> None:
        self.origin = origin
        self.slot = slot
        self.for_agent = for_agent
        self.worktree = WorkTree(origin.repo, slot.checkout, slot.index)
        self.path = slot.checkout
        self.cwd = self.path / origin.folder
        self.confinement: Confinement | None = None
        self.cancel = origin.cancel
        """The pool sets these two each time that it lends the checkout."""
        self.env: dict[str, str] = {}
        """The variables for commands in the project's folder."""
        self.writable: list[Path] = []
        """The folders outside the checkout that its commands write to."""
        self.installed = Installed.load(slot)
        self.left_behind: list[str] = []
        """The binaries that were not carried, because they were built from other source."""
        self.still_holds: tuple[str, tuple[str, ...]] | None = None
        """Its last user sets this to what was loaded, if nothing has been written here since."""
        self._setups: list[Setup] = []
        self._set_up_for: tuple[str, tuple[str, ...]] | None = None
        """The tree on which the `setup` command ran last, and what was carried for it."""

    def load(self, tree: str, also_carry: tuple[str, ...] = (), without: Sequence[str] = ()) -> None:
        """Make the checkout hold exactly this tree, and be ready for the project's commands."""
        is_loaded = self.still_holds == (tree, also_carry)
        self.still_holds = None
        if is_loaded:
            return
        origin = self.origin
        try:
            plan = Plan(origin, self.slot, tree, self.for_agent, self.confinement)
            is_stale = self.installed.stamp != plan.stamp(self.installed.products)
            is_set_up = self._set_up_for == (tree, also_carry) and not is_stale
            provided = _patterns([*plan.kept, *([] if is_stale else self.installed.products)])
            if is_set_up:
                provided = list(dict.fromkeys([*provided, *self.provided_paths]))
            self.worktree.load(tree, origin.head, provided)
            self.slot.rewritten_files.unlink(missing_ok=True)
            self.cwd.mkdir(parents=True, exist_ok=True)
            siblings.link(self.slot, origin.repo.root, origin.siblings)
            provided += _patterns(self._carry([*origin.settings.carry, *also_carry], tree))
            provided += _patterns(self._write_example_copies(tree, list(without)))
            if not self._setups:
                environment.write_programs(origin, self.slot)
            self._setups = plan.setups
            self.writable = plan.writable
            if is_stale:
                self.installed = Installed()
                self.slot.installed.unlink(missing_ok=True)
                plan.fill()
            self.env = self.env_in(origin.folder)
            if origin.settings.setup and not is_set_up:
                self._run_setup_command(origin.settings.setup, tree, also_carry)
                provided += _patterns(self._untracked())
            if is_stale:
                self._install(plan)
            if is_stale or origin.settings.setup:
                self.installed = self.installed.but(stamp=plan.stamp(self.installed.products))
                self.installed.save(self.slot)
        except SetupError as error:
            cause, remedy = error.args
            raise Inconclusive(cause, remedy, "upgrade") from None
        provided += _patterns(self.installed.products)
        self.slot.provided_paths.write_bytes(os.fsencode("\n".join(dict.fromkeys(provided))))
        self.worktree.stand_in.ignore(provided)
        if not self.for_agent and tree != origin.repo.tree_of(origin.head):
            self.worktree.stand_in.commit(tree, origin.head)

    def load_without(self, tree: str, names: list[str], also_carry: tuple[str, ...]) -> None:
        """Load the tree without these files. They stay in every snapshot, unless the agent writes others there."""
        files = self.origin.repo.files(tree)
        hidden = {path: files[path] for path in globs.below(names, files)}
        self.load(trees.edit(self.origin.repo, tree, dict.fromkeys(hidden)), also_carry, names)
        self.slot.hidden_files.write_text(json.dumps(hidden))

    @property
    def provided_paths(self) -> list[str]:
        """Ignore patterns for what Dietrich has put here. They are kept on disk for the snapshot after a crash."""
        file = self.slot.provided_paths
        return os.fsdecode(file.read_bytes()).splitlines() if file.exists() else []

    def snapshot(self) -> str:
        """Return the tree that the checkout holds now."""
        repo = self.origin.repo
        tree = self.worktree.snapshot([*self.provided_paths, f"/{NOTES}", f"/{SCRATCH}"])
        hidden = json.loads(self.slot.hidden_files.read_text()) if self.slot.hidden_files.exists() else {}
        entries = {path: Entry(*hidden[path]) for path in hidden if path not in repo.files(tree)}
        if self.slot.rewritten_files.exists():  # What `setup` wrote and the agent left alone is not its work.
            for path, (by_setup, original) in json.loads(self.slot.rewritten_files.read_text())["files"].items():
                if repo.files(tree).get(path) == (by_setup and Entry(*by_setup)):
                    entries[path] = Entry(*original)
        return trees.edit(repo, tree, entries)

    def env_in(self, folder: str) -> dict[str, str]:
        """Return the variables for a command. A project in a subfolder may have an environment of its own."""
        env = environment.for_checkout(self.origin, self.slot)
        if not self.for_agent:
            env |= {name: key for name, key in secrets.model_keys().items() if name in self.origin.settings.pass_env}
        for setup in self._setups:
            nearest = max((outer for outer in setup.activate_in if is_below(folder, outer)), key=len, default=None)
            (setup.activate if nearest is None else setup.activate_in[nearest])(env)
        return env

    def launcher(
        self, confinement: Confinement | None, *also_writable: Path, shared: bool = False
    ) -> AbstractContextManager[launch.Launcher]:
        writable = [self.path, *self.writable, *also_writable]
        return launch.launcher(
            self.origin, confinement, writable, [self.slot.folder], shared=shared, cancel=self.cancel
        )

    def _run_with_network(self, command: str) -> process.Finished:
        with self.launcher(self.confinement and self.confinement.for_installs()) as launcher:
            return launcher.run(command, self.cwd, self.env_in(folder_of(command, self.origin.folder)))

    def _carry(self, patterns: list[str], tree: str) -> list[str]:
        """Copy the user's ignored files in, and return their paths. An agent gets no secret file."""
        repo = self.origin.repo
        names = [name for name in carry.files(repo.root, patterns) if name not in repo.files(tree)]
        self.left_behind = carry.built_from_other_source(repo, tree, names)
        carried = []
        # The change may add files, which the base does not track.
        present = {*repo.files(tree), *repo.files(tree).folders, *names} if names else set()
        for name in names:
            is_inside = (self.path / name).resolve().is_relative_to(self.path)  # The change may have put a link there.
            is_built_here = any(is_below(name, product.rstrip("/")) for product in self.installed.products)
            is_withheld = name in self.left_behind or (self.for_agent and carry.is_secret(name))
            if is_inside and not is_withheld and not (is_built_here and (self.path / name).exists()):
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                self._copy(name, present)
                carried.append(name)
        return carried

    def _copy(self, name: str, present: set[str]) -> None:
        """Copy a file of the user's. A link or a path in it that leads into their checkout then leads into this one."""
        original = self.origin.repo.root / name
        copy = self.path / name
        copy.unlink(missing_ok=True)
        if (target := self.origin.tracked_path(original.resolve())) and target != name:
            copy.symlink_to(self.path / target)
            return
        written = carry.text_of(original)
        if (redirected := environment.redirected(self.origin, self.slot, written, present)) == written:
            shutil.copyfile(original, copy)
        else:
            copy.write_bytes(os.fsencode(redirected))
        shutil.copystat(original, copy)

    def _write_example_copies(self, tree: str, without: list[str]) -> list[str]:
        """Write the `.env` files that hold no secret, and return their paths. The change may have moved a folder."""
        copies = self.origin.example_copies
        left_out = globs.below(without, copies)
        written = []
        for name, content in copies.items():
            file = self.path / name
            has_place = file.parent.is_dir() and not file.is_dir() and file.resolve().is_relative_to(self.path)
            if has_place and name not in left_out and name not in self.origin.repo.files(tree):
                if not file.exists():  # The `setup` command may have completed it.
                    file.write_bytes(os.fsencode(environment.redirected(self.origin, self.slot, os.fsdecode(content))))
                written.append(name)
        return written

    def _run_setup_command(self, command: str, tree: str, also_carry: tuple[str, ...]) -> None:
        self._set_up_for = None
        if (finished := self._run_with_network(command)).code:
            cause = f"The `setup` command failed: `{command}`."
            raise Inconclusive(cause, "Fix it, or change the setting.", "setup", text.clip(finished.output, 2000))
        if not (rewritten := self.worktree.modified()):
            self._set_up_for = (tree, also_carry)  # Otherwise the next load undoes a part of it.
        elif self.for_agent:
            repo = self.origin.repo
            after = repo.files(self.worktree.snapshot())
            entries = {path: (after.get(path), repo.files(tree)[path]) for path in rewritten}
            self.slot.rewritten_files.write_text(json.dumps({"version": 1, "files": entries}))

    def _install(self, plan: Plan) -> None:
        if plan.has_commands:
            before = set(self._untracked())
            by_setup = set(self.worktree.modified())
            failures = plan.run_commands(self._run_with_network)
            self.worktree.restore(set(self.worktree.modified()) - by_setup)  # An installer may rewrite its lock file.
            self.installed = failures.but(products=[path for path in self._untracked() if path not in before])

    def _untracked(self) -> list[str]:
        return self.worktree.untracked("--directory")


def _patterns(paths: list[str]) -> list[str]:
    return list(map(trees.ignore_pattern, paths))
