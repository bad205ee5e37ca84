"""A checkout with all that the project's commands need: packages, carried files and an environment."""

import json
import os
import re
import shutil
from dataclasses import asdict
from pathlib import Path

from dietrich.base import paths, text
from dietrich.base.errors import Inconclusive
from dietrich.base.hashing import digest, signature
from dietrich.git import Entry, trees
from dietrich.git.trees import literal
from dietrich.git.worktree import WorkTree, remove
from dietrich.workspace import carry, node, python, upgrades
from dietrich.workspace.project import Project
from dietrich_adapters import process, secrets


class Checkout:
    def __init__(self, project: Project, slot: Path, *, for_agent: bool = False) -> None:
        self.project = project
        self.slot = slot
        self.for_agent = for_agent
        self.checkout = WorkTree(project.repo, slot / "checkout", slot / "index")
        self.path = self.checkout.path
        self.cwd = self.checkout.path / project.folder
        self.caches = slot / "caches"
        self.env: dict[str, str] = {}
        self._set_up_for = ""
        venv = project.interpreter.venv if project.interpreter else None
        self._in_tree = venv and next((venv.relative_to(r) for r in project.roots if venv.is_relative_to(r)), None)
        # In the same place as the user's, for commands that name it.
        self.overlay = self.path / self._in_tree if self._in_tree else slot / "venv"

    def load(self, tree: str, also_carry: tuple[str, ...] = ()) -> None:
        settings = self.project.settings
        files = self.project.repo.files(tree)
        tracked = {path.partition("node_modules/")[0] + "node_modules" for path in files.holding("node_modules/")}
        modules = [name for name in node.folders(files) if name not in tracked and name not in files]
        kept = [*modules, *([str(self._in_tree)] if self._in_tree else [])]
        kept += [path.replace("Cargo.toml", "target") for path in files.named("Cargo.toml")]
        by_setup = self.provided_paths if self._set_up_for == tree and not also_carry else []
        self.checkout.load(tree, self.project.head, [".tox", *map(literal, kept), *by_setup])
        self.cwd.mkdir(parents=True, exist_ok=True)
        kept += self._carry([*settings.carry, *also_carry], tree)
        self.env = self._environment()
        if self._install_packages(tree, modules):
            by_setup = [literal(path) for path in self.checkout.untracked("--directory")]
        (self.slot / "furniture").write_bytes(os.fsencode("\n".join([*map(literal, kept), *by_setup])))

    def load_without(self, tree: str, names: list[str]) -> None:
        """What is left out is still part of every snapshot, unless the agent puts something in its place."""
        files = self.project.repo.files(tree)
        hidden = {path: files[path] for path in paths.below(names, files)}
        self.load(trees.edit(self.project.repo, tree, dict.fromkeys(hidden)))
        (self.slot / "hidden").write_text(json.dumps(hidden))

    @property
    def provided_paths(self) -> list[str]:
        """Ignore patterns for what Dietrich put here. On disk, for the snapshot after a crash."""
        record = self.slot / "furniture"
        return os.fsdecode(record.read_bytes()).splitlines() if record.exists() else []

    def snapshot(self) -> str:
        repo = self.project.repo
        tree = self.checkout.snapshot([*self.provided_paths, f"/{paths.NOTES}"])
        record = self.slot / "hidden"
        hidden = json.loads(record.read_text()) if record.exists() else {}
        return trees.edit(repo, tree, {path: Entry(*hidden[path]) for path in hidden if path not in repo.files(tree)})

    def move(self, given: str) -> str:
        """With each path into the user's checkout turned into the same path here."""
        roots = "|".join(re.escape(str(root)) for root in self.project.roots)
        return re.sub(rf"(?<![\w./-])({roots})(?![\w.-])", lambda _: str(self.path), given)

    def run(self, command: str, env: dict[str, str] | None = None) -> process.Finished:
        return process.run(command, cwd=self.cwd, env=env or self.env, timeout=self.project.settings.test_timeout)

    def _carry(self, globs: list[str], tree: str) -> list[str]:
        root = self.project.repo.root
        carried = []
        for name in carry.files(root, globs):
            inside = (self.path / name).resolve().is_relative_to(self.path)  # the candidate may have put a link there
            if inside and name not in self.project.repo.files(tree) and not (self.for_agent and carry.is_secret(name)):
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(root / name, self.path / name)
                carried.append(name)
        return carried

    def _environment(self) -> dict[str, str]:
        env = secrets.environment() | node.ENVIRONMENT
        env |= {name: self.move(env[name]) for name in ("PYTHONPATH", "NODE_PATH") if name in env}
        env["PYTHONDONTWRITEBYTECODE"] = "1"  # nothing is written among the user's packages, and no .pyc is stale
        for shared in ("CARGO_TARGET_DIR", "UV_PROJECT_ENVIRONMENT"):
            env.pop(shared, None)
        if self.for_agent:  # its sandbox may not write to the home folder
            self.caches.mkdir(exist_ok=True)
            env |= {"GOCACHE": str(self.caches / "go"), "UV_CACHE_DIR": str(self.caches / "uv")}
        return env

    def _install_packages(self, tree: str, modules: list[str]) -> bool:
        """Bring the packages in, unless they are as they were left for the same needs. Says whether a command ran."""
        project = self.project
        stamp = self.slot / "packages.stamp"
        plan = upgrades.plan(project, tree)
        first = self._first_on_path()
        sources = {name: source for name, source in project.node_modules(tree).items() if name in modules}
        folders = [self.overlay, *(self.path / name for name in modules)]
        recipe = digest(
            project.packages, first, asdict(plan), project.settings.setup, *map(signature, sources.values())
        )
        stale = not stamp.exists() or stamp.read_text() != digest(recipe, *map(signature, folders))
        if stale:
            stamp.unlink(missing_ok=True)
            for folder in folders:
                remove(folder)
            for name, source in sources.items():
                node.copy(source, self.path / name, self.move)
            if project.interpreter:
                python.lay_over(project.interpreter, self.overlay, first, self._move_code, plan.hidden)
        self._enter_overlay(overrides=bool(plan.commands or plan.hidden))
        setup = project.settings.setup if stale or self._set_up_for != tree else None
        if setup:
            self._must("setup", f"The `setup` command failed: `{setup}`.", "Mend it, or the setting.", setup)
        installed = stale and self._install(plan)
        if stale or setup:
            stamp.write_text(digest(recipe, *map(signature, folders)))
        self._set_up_for = tree if project.settings.setup else ""
        return bool(setup or installed)

    def _install(self, plan: upgrades.Plan) -> bool:
        if plan.commands and self.project.interpreter and "VIRTUAL_ENV" not in self.env:
            raise Inconclusive("No environment could be made for the new dependencies.", "Install `venv`.", "upgrade")
        for command in plan.commands:
            if self.for_agent:  # it may be about to mend just that
                self.run(command)
            else:
                cause = f"The changed dependencies could not be installed: `{command}`."
                self._must("upgrade", cause, "Check the versions, and that their registry can be reached.", command)
        for command in plan.optional:
            self.run(command)
        if ran := bool(plan.commands or plan.optional):
            self.checkout.restore()  # an installer may have rewritten its lock file
        return ran

    def _must(self, rule: str, cause: str, remedy: str, command: str) -> None:
        if (finished := self.run(command)).code:
            raise Inconclusive(cause, remedy, rule, text.clip(finished.output, 2000))

    def _first_on_path(self) -> list[Path]:
        """The project may also be installed as a copy, which must not win."""
        sites = self.project.interpreter.sites if self.project.interpreter else []
        packages = [file.parent for file in [*self.cwd.glob("src/*/__init__.py"), *self.cwd.glob("*/__init__.py")]]
        copied = [package.parent for package in packages if any((site / package.name).is_dir() for site in sites)]
        first = dict.fromkeys([*copied, *([self.cwd / "src"] if any(self.cwd.glob("src/*/*.py")) else [])])
        return [path for path in first if not paths.is_test(f"{path.relative_to(self.path)}/")]

    def _move_code(self, given: str) -> str:
        venv = self.project.interpreter and self.project.interpreter.venv
        return given if venv and str(venv) in given else self.move(given)

    def _enter_overlay(self, overrides: bool) -> None:
        if not (interpreter := self.project.interpreter):
            return
        made = (self.overlay / "bin/python").exists()
        self.env["PATH"] = f"{self.overlay / 'bin' if made else interpreter.path.parent}:{self.env.get('PATH', '')}"
        self.env.pop("VIRTUAL_ENV", None)
        if made:
            self.env["VIRTUAL_ENV"] = str(self.overlay)
        if self._in_tree:  # `uv run` is to take the overlay as it is
            self.env |= {"UV_NO_SYNC": "1", "UV_PROJECT_ENVIRONMENT": str(self.overlay)}
        # For a command that names the user's interpreter by its whole path, and so passes the overlay by.
        own = [str(site) for site in self.overlay.glob("lib/*/site-packages") if overrides]
        editable = python.editable_folders(interpreter, self._move_code)
        self.env["PYTHONPATH"] = ":".join(filter(None, [*own, *editable, self.env.get("PYTHONPATH")]))
