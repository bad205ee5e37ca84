"""A checkout with all that the project's commands need: packages, carried files and an environment."""

import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from dietrich import paths, text
from dietrich.config import Settings
from dietrich.errors import CannotTell
from dietrich.git import Repo
from dietrich.git.checkout import Checkout, remove
from dietrich.git.trees import literal
from dietrich.workspace import carry, node, python
from dietrich.workspace.stamps import digest, signature
from dietrich_adapters import process, secrets


@dataclass
class Project:
    """The user's side, from which desks are furnished."""

    repo: Repo
    settings: Settings
    folder: str
    """Where the commands run."""
    head: str | None
    base: str
    """The tree that the user's installed packages are taken to fit."""

    @cached_property
    def roots(self) -> list[Path]:
        """The user's checkout, and the main one if that is another: its packages may serve both."""
        main = [self.repo.common_dir.parent] if self.repo.common_dir.name == ".git" else []
        return list(dict.fromkeys([self.repo.root, *main]))

    @cached_property
    def interpreter(self) -> python.Interpreter | None:
        if not any(path.endswith(".py") for path in self.repo.files(self.base)) and self.repo.files(self.base):
            return None
        return python.find(*(root / folder for root in self.roots for folder in dict.fromkeys([self.folder, ""])))

    def node_modules(self, tree: str) -> dict[str, Path]:
        wanted = node.folders(self.repo.files(tree))
        root = next((root for root in self.roots if any((root / name).is_dir() for name in wanted)), None)
        return {name: root / name for name in wanted if root and (root / name).is_dir()}


class Desk:
    def __init__(self, project: Project, slot: Path, *, for_agent: bool = False) -> None:
        self.project, self.slot, self.for_agent = project, slot, for_agent
        self.checkout = Checkout(project.repo, slot / "checkout", slot / "index")
        self.path, self.cwd = self.checkout.path, self.checkout.path / project.folder
        self.env: dict[str, str] = {}
        self._set_up_for = ""
        venv = project.interpreter.venv if project.interpreter else None
        self._in_tree = venv and next((venv.relative_to(r) for r in project.roots if venv.is_relative_to(r)), None)
        # In the same place as the user's, for commands that name it.
        self.overlay = self.path / self._in_tree if self._in_tree else slot / "venv"

    def load(self, tree: str, also_carry: tuple[str, ...] = ()) -> None:
        settings, files = self.project.settings, self.project.repo.files(tree)
        modules = self.project.node_modules(tree)
        kept = [*modules, *([str(self._in_tree)] if self._in_tree else [])]
        kept += [path.replace("Cargo.toml", "target") for path in files if path.endswith("Cargo.toml")]
        by_setup = self.furniture if self._set_up_for == tree else []
        self.checkout.load(tree, self.project.head, [".tox", *map(literal, kept), *by_setup])
        self.cwd.mkdir(parents=True, exist_ok=True)
        for name in carry.files(self.project.repo.root, [*settings.carry, *also_carry]):
            inside = (self.path / name).resolve().is_relative_to(self.path)  # the candidate may have put a link there
            if inside and name not in files and not (self.for_agent and carry.is_secret(name)):
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(self.project.repo.root / name, self.path / name)
                kept.append(name)
        self.env = self._environment()
        self._furnish_python(tree)
        self._furnish_node({name: source for name, source in modules.items() if name not in files})
        if settings.setup and self._set_up_for != tree:
            self.must("The `setup` command", settings.setup)
            self._set_up_for, by_setup = tree, [literal(path) for path in self.checkout.untracked("--directory")]
        (self.slot / "furniture").write_bytes(os.fsencode("\n".join([*map(literal, kept), *by_setup])))

    @property
    def furniture(self) -> list[str]:
        """Ignore patterns for what Dietrich put here. On disk, for the snapshot after a crash."""
        record = self.slot / "furniture"
        return os.fsdecode(record.read_bytes()).splitlines() if record.exists() else []

    def snapshot(self) -> str:
        return self.checkout.snapshot(self.furniture)

    def move(self, given: str) -> str:
        """With each path into the user's checkout turned into the same path here."""
        roots = "|".join(re.escape(str(root)) for root in self.project.roots)
        return re.sub(rf"(?<![\w./-])({roots})(?![\w.-])", lambda _: str(self.path), given)

    def run(self, command: str, env: dict[str, str] | None = None) -> process.Finished:
        return process.run(command, cwd=self.cwd, env=env or self.env, timeout=self.project.settings.test_timeout)

    def must(self, what: str, command: str) -> None:
        if (finished := self.run(command)).code:
            cause = f"{what} failed: `{command}`."
            raise CannotTell(cause, "Mend it, or the setting that names it.", "setup", text.clip(finished.output, 2000))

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

    @property
    def caches(self) -> Path:
        return self.slot / "caches"

    def _furnish_python(self, tree: str) -> None:
        if not (interpreter := self.project.interpreter):
            return
        # The project may also be installed as a copy, which must not win.
        packages = [file.parent for file in [*self.cwd.glob("src/*/__init__.py"), *self.cwd.glob("*/__init__.py")]]
        copied = [p.parent for p in packages if any((site / p.name).is_dir() for site in interpreter.sites)]
        first = list(dict.fromkeys([*copied, *([self.cwd / "src"] if any(self.cwd.glob("src/*/*.py")) else [])]))
        first = [path for path in first if not paths.is_test(f"{path.relative_to(self.path)}/")]

        def move(given: str) -> str:
            own = interpreter.venv and str(interpreter.venv) in given
            return given if own else self.move(given)

        recipe = digest(interpreter.path, interpreter.signature(), first)
        self._keep_fresh(
            "python", [self.overlay], recipe, lambda: python.lay_over(interpreter, self.overlay, first, move)
        )
        made = (self.overlay / "bin/python").exists()
        self.env["PATH"] = f"{self.overlay / 'bin' if made else interpreter.path.parent}:{self.env.get('PATH', '')}"
        if made:
            self.env["VIRTUAL_ENV"] = str(self.overlay)
        if self._in_tree:  # `uv run` is to take the overlay as it is
            self.env |= {"UV_NO_SYNC": "1", "UV_PROJECT_ENVIRONMENT": str(self.overlay)}
        # For a command that names the user's interpreter by its whole path, and so passes the overlay by.
        editable = [*python.editable_folders(interpreter, move), *self.env.get("PYTHONPATH", "").split(":")]
        self.env["PYTHONPATH"] = ":".join(filter(None, editable))

    def _furnish_node(self, modules: dict[str, Path]) -> None:
        def make() -> None:
            for name, source in modules.items():
                node.copy(source, self.path / name, self.move)

        recipe = digest([signature(source) for source in modules.values()])
        self._keep_fresh("node", [self.path / name for name in modules], recipe, make)

    def _keep_fresh(self, name: str, folders: list[Path], recipe: str, make: Callable[[], None]) -> None:
        """Make the folders anew, unless they were made by the same recipe and nobody has touched them since."""
        stamp = self.slot / f"{name}.stamp"
        if not stamp.exists() or stamp.read_text() != digest(recipe, [signature(folder) for folder in folders]):
            stamp.unlink(missing_ok=True)
            for folder in folders:
                remove(folder)
            make()
            stamp.write_text(digest(recipe, [signature(folder) for folder in folders]))
