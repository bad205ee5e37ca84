"""Gives a checkout the user's Python packages, with the checkout's code.

Each checkout gets an overlay: a small virtual environment that sees the user's packages. Whatever is installed goes
into the overlay, and every editable install points at the checkout.
"""

import os
import posixpath
import re
import shlex
import shutil
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from dietrich_adapters.ecosystems.files import TreeFiles, in_test_folder, is_auxiliary, is_below, project_folders
from dietrich_adapters.ecosystems.packages import Destination, Setup, SetupError
from dietrich_adapters.ecosystems.python import extensions
from dietrich_adapters.ecosystems.python.interpreter import (
    PROJECT_FILES,
    Interpreter,
    interpreter_of,
    of_subfolders,
    pth_lines,
)
from dietrich_adapters.ecosystems.shell_lines import in_folder
from dietrich_adapters.hashing import digest
from dietrich_adapters.process import RESTORE_DYLD

if TYPE_CHECKING:
    from dietrich_adapters.ecosystems.python.upgrades import Upgrade

_MANIFEST = (
    r"pyproject\.toml|setup\.(py|cfg)|(uv|poetry|pdm|Pipfile)\.lock"
    r"|(tests?/|requirements/)?[\w.-]*(requirements|constraints)[\w.-]*\.txt|requirements/[\w.-]+\.txt"
)


def prepare(destination: Destination) -> Setup:
    user = destination.user
    folders = [user.folder, *map(posixpath.dirname, destination.new.named("tox.ini"))]
    kept = [posixpath.join(folder, ".tox") for folder in dict.fromkeys(folders)]
    if not (interpreter := interpreter_of(user)):
        return Setup(kept=kept, activate=lambda env: _set_common_variables(env, destination))
    own = of_subfolders(user)
    projects = [folder for folder in project_folders(destination.new, PROJECT_FILES) if not is_auxiliary(folder)]
    sharing = [folder for folder in projects if not any(is_below(folder, other) for other in own if other)]
    main = Overlay(interpreter, destination, list(dict.fromkeys([user.folder, *sharing])))
    others = {folder: Overlay(own_interpreter, destination, [folder]) for folder, own_interpreter in own.items()}
    overlays = [main, *others.values()]
    upgrades = [upgrade for overlay in overlays for upgrade in overlay.upgrades]
    builds = [build for overlay in overlays for build in overlay.builds]

    def fill() -> None:
        for overlay in overlays:
            overlay.create()

    return Setup(
        kept=[*kept, *(overlay.place_in_tree for overlay in overlays if overlay.place_in_tree)],
        folders=[overlay.path for overlay in overlays],
        recipe=([overlay.first_on_path for overlay in overlays], upgrades),
        fill=fill,
        activate=main.activate,
        activate_in={folder: overlay.activate for folder, overlay in others.items()},
        commands=[command for upgrade in upgrades if upgrade.is_required for command in upgrade.commands],
        optional_commands=[command for upgrade in upgrades if not upgrade.is_required for command in upgrade.commands],
        builds=[build.command for build in builds],
        sources=[path for build in builds for path in build.sources],
    )


def _upgrade(interpreter: Interpreter, destination: Destination, folder: str) -> "Upgrade | None":
    """Plan what one project needs beyond the user's packages."""
    prefix = f"{folder}/" if folder else ""
    is_manifest = re.compile(f"{re.escape(prefix)}({_MANIFEST})").fullmatch
    installed = destination.checked_out_at(interpreter.last_install)
    if not (changed := list(filter(is_manifest, [*installed.changed, *destination.base.changed]))):
        return None
    from dietrich_adapters.ecosystems.python import upgrades

    paths = sorted({*filter(is_manifest, destination.new.below(folder)), *changed})

    def manifests(files: TreeFiles) -> dict[str, str]:
        return {path.removeprefix(prefix): text for path, text in files.texts(paths).items()}

    found = upgrades.plan(interpreter, *map(manifests, (installed.files, destination.base.files, destination.new)))
    return found._replace(commands=[in_folder(line, folder, destination.user.folder) for line in found.commands])


def _set_common_variables(env: dict[str, str], destination: Destination) -> None:
    env["PYTHONDONTWRITEBYTECODE"] = "1"  # An agent, a linter or an install leaves no .pyc. Only a test run may.
    env.pop("UV_PROJECT_ENVIRONMENT", None)
    if "PYTHONPATH" in env:
        env["PYTHONPATH"] = destination.redirect(env["PYTHONPATH"])
    if destination.caches:
        env["UV_CACHE_DIR"] = str(destination.caches / "uv")


class Overlay:
    def __init__(self, interpreter: Interpreter, destination: Destination, projects: list[str]) -> None:
        """`projects` holds the folders of the projects that use this interpreter."""
        self.interpreter = interpreter
        self.destination = destination
        venv = interpreter.venv
        places = [str(venv.relative_to(root)) for root in destination.user.roots if venv and venv.is_relative_to(root)]
        self.place_in_tree = places[0] if places else None
        """If the user's environment lies in the repository, the overlay takes its place, for commands that name it."""
        is_main = interpreter == interpreter_of(destination.user)
        beside = destination.path.parent / ("venv" if is_main else f"venv-{digest(projects)[:8]}")
        self.path = destination.path / places[0] if places else beside
        self.first_on_path = [path for folder in projects for path in self._source_folders(folder)]
        self.upgrades = list(filter(None, (_upgrade(interpreter, destination, folder) for folder in projects)))
        self.builds = list(filter(None, (extensions.build(interpreter, destination, folder) for folder in projects)))
        dropped = {name for upgrade in self.upgrades for name in upgrade.hidden_modules}
        self.hidden_modules = dropped if len(projects) == 1 else set()  # Another project may still need them.

    def _source_folders(self, folder: str) -> list[Path]:
        """Return the folders that go before the user's packages: an installed copy of the project must not win."""
        prefix = f"{folder}/" if folder else ""
        files = self.destination.new
        packages = [path.removeprefix(prefix) for path in files.below(folder) if path.endswith("/__init__.py")]
        first = []
        for parent, _, package in (posixpath.dirname(path).rpartition("/") for path in sorted(packages)):
            if package and parent in ("src", "") and any((site / package).is_dir() for site in self.interpreter.sites):
                first.append(parent)
        if any(map(re.compile(rf"{re.escape(prefix)}src/[^/]+/[^/]+\.py").fullmatch, files.below(f"{prefix}src"))):
            first.append("src")
        places = dict.fromkeys(prefix + parent for parent in sorted(first, reverse=True))
        return [self.destination.path / place for place in places if not in_test_folder(f"{place}/")]

    def create(self) -> None:
        if self.interpreter.run("-m", "venv", "--without-pip", str(self.path)).code:
            return  # Python 2 cannot. The tests then run in the interpreter as it is, and their imports are verified.
        own_site = next(self.path.glob("lib/*/site-packages"))
        folders = [*self.first_on_path, *self.interpreter.sites]
        (own_site / "!dietrich.pth").write_bytes(b"".join(os.fsencode(f"{path}\n") for path in folders))
        for site in reversed(self.interpreter.sites):
            for file in site.glob("*.pth"):
                lines = [self._redirect_pth_line(line, site, own_site) for line in pth_lines(file)]
                (own_site / file.name).write_bytes(os.fsencode("\n".join(lines) + "\n"))
        for folder in self._editable_folders():  # `setup.py develop` keeps the metadata beside the user's source.
            for metadata in Path(folder).glob("*.egg-info/"):
                shutil.copytree(metadata, own_site / metadata.name, dirs_exist_ok=True)
        for name in self.hidden_modules:
            error = f"ModuleNotFoundError(\"No module named '{name}'\", name='{name}')"
            (own_site / f"{name}.py").write_text(f"raise {error}\n")
        self._wrap_scripts()

    def activate(self, env: dict[str, str]) -> None:
        _set_common_variables(env, self.destination)
        exists = (self.path / "bin/python").exists()
        if self.interpreter.conda_prefix:  # Its packages also bring programs that are not written in Python.
            env |= {name: self._redirect(value) for name, value in self.interpreter.conda_variables.items()}
            env["PATH"] = f"{self.interpreter.path.parent}:{env.get('PATH', '')}"
        env["PATH"] = f"{self.path / 'bin' if exists else self.interpreter.path.parent}:{env.get('PATH', '')}"
        env.pop("VIRTUAL_ENV", None)
        if exists:
            env["VIRTUAL_ENV"] = str(self.path)
        elif any(upgrade.is_required and upgrade.commands for upgrade in self.upgrades):
            raise SetupError("No environment could be made for the new dependencies.", "Install `venv`.")
        if exists and self.interpreter.manager == "hatch":  # Otherwise `hatch run` makes and fills a new environment.
            env["HATCH_ENV_TYPE_VIRTUAL_PATH"] = str(self.path)
        if self.interpreter.manager == "pixi":  # `pixi run` then finds the programs on PATH, and installs none.
            env |= {"PIXI_NO_INSTALL": "true", "PIXI_FROZEN": "true"}
        if self.place_in_tree:  # `uv run` must take the overlay as it is.
            env |= {"UV_NO_SYNC": "1", "UV_PROJECT_ENVIRONMENT": str(self.path)}
        # A command that names the user's interpreter by its whole path bypasses the overlay, but not PYTHONPATH.
        differs = any(upgrade.commands for upgrade in self.upgrades) or self.hidden_modules
        own_sites = map(str, self.path.glob("lib/*/site-packages")) if differs else ()
        editable = map(self._redirect, self._editable_folders())
        env["PYTHONPATH"] = ":".join(filter(None, [*own_sites, *editable, env.get("PYTHONPATH")]))

    def _redirect(self, text: str) -> str:
        """A path into the user's environment stays as it is, even if that lies in the repository."""
        prefix = self.interpreter.venv or self.interpreter.conda_prefix or self.interpreter.local_packages
        return text if prefix and str(prefix) in text else self.destination.redirect(text)

    def _redirect_pth_line(self, line: str, site: Path, own_site: Path) -> str:
        if imported := re.match(r"import[ \t]+(\w+)", line):
            finder = site / f"{imported[1]}.py"  # An import hook keeps its paths in a module of its own.
            if finder.is_file() and self._redirect(source := os.fsdecode(finder.read_bytes())) != source:
                (own_site / finder.name).write_bytes(os.fsencode(self._redirect(source)))
            return self._redirect(line.replace("sys._getframe(1).f_locals['sitedir']", repr(str(site))))
        return self._redirect(str(_source_folder(site / line.strip()))) if line.strip() and line[0] != "#" else line

    def _editable_folders(self) -> list[str]:
        """Return the folders in the user's checkout that the interpreter's .pth files name."""
        folders = [str(_source_folder(entry)) for entry in self.interpreter.pth_folders()]
        return [folder for folder in folders if self._redirect(folder) != folder]

    def _wrap_scripts(self) -> None:
        """A console script names the user's interpreter in its first line, and so would bypass the overlay."""
        programs = self.interpreter.path.parent
        for script in programs.iterdir():
            wrapper = self.path / "bin" / script.name
            with suppress(OSError):
                if wrapper.exists() or not os.access(script, os.X_OK):
                    continue
                with script.open("rb") as file:
                    start = file.read(500)
                if start.startswith(b"#!") and os.fsencode(programs / "python") in start:
                    call = shlex.join([str(self.path / "bin/python"), str(script)])
                    wrapper.write_bytes(os.fsencode(f'#!/bin/sh\n{RESTORE_DYLD}\nexec {call} "$@"\n'))
                    wrapper.chmod(0o755)
                elif self.interpreter.venv:
                    wrapper.symlink_to(script)


def _source_folder(entry: Path) -> Path:
    """The strict mode of setuptools puts a tree of links on the path. Return the folder that they lead to."""
    if entry.name.startswith("__editable__"):
        for link in filter(Path.is_symlink, entry.rglob("*.py")):
            return link.resolve().parents[len(link.relative_to(entry).parts) - 1]
    return entry.resolve()
