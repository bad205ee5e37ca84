"""Finds the Python that the user runs the project with."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from dietrich_adapters import process, secrets
from dietrich_adapters.ecosystems.files import FileKinds, project_folders
from dietrich_adapters.ecosystems.packages import UserCheckout

if TYPE_CHECKING:
    from importlib.metadata import Distribution

PROJECT_FILES = FileKinds(
    manifests="pyproject.toml setup.cfg setup.py tox.ini pytest.ini",
    package_lists="requirements.txt Pipfile manage.py noxfile.py tox.toml",
)
_NEVER_PACKAGES = ("__pycache__", "node_modules", "venv", "env", "build", "dist", "docs", "htmlcov")
_PRINT_SITES = "import json, sys; print(json.dumps([p for p in sys.path if p.endswith('-packages')]))"


@dataclass(frozen=True)
class Interpreter:
    path: Path

    @property
    def venv(self) -> Path | None:
        return self.path.parents[1] if (self.path.parent.parent / "pyvenv.cfg").is_file() else None

    @cached_property
    def sites(self) -> list[Path]:
        """The folders that hold its packages."""
        if self.venv and "system-site-packages = true" not in (self.venv / "pyvenv.cfg").read_text():
            return sorted(self.venv.glob("lib/*/site-packages"))
        with suppress(ValueError, IndexError):
            return [Path(site) for site in json.loads(self.run("-c", _PRINT_SITES).output.splitlines()[-1])]
        return []

    @cached_property
    def packages(self) -> "dict[str, Distribution]":
        """Every project that shares this interpreter asks for them."""
        from dietrich_adapters.ecosystems.python import dependencies

        return dependencies.installed_in(self.sites)

    @cached_property
    def last_install(self) -> float:
        """The time at which a package was last installed."""
        return max((info.stat().st_mtime for site in self.sites for info in site.glob("*.dist-info")), default=0)

    def installer(self, prefers_uv: bool = False) -> str:
        """Return the start of a command that installs into the active environment."""
        has_pip = any((site / "pip").is_dir() for site in self.sites)
        if shutil.which("uv") and (prefers_uv or not (has_pip or find_spec("pip"))):
            return "uv pip install -q"
        pip = "python -m pip" if has_pip else f'{shlex.quote(sys.executable)} -m pip --python "$VIRTUAL_ENV"'
        return f"{pip} install -q --disable-pip-version-check --retries 1"

    def run(self, *arguments: str) -> process.Finished:
        return _run([str(self.path), *arguments], Path("/"))

    def pth_folders(self) -> list[Path]:
        """Return the folders that its .pth files add to the import path."""
        return [
            site / line
            for site in self.sites
            for file in site.glob("*.pth")
            for line in map(str.strip, pth_lines(file))
            if line and not line.startswith(("#", "import"))
        ]

    def editable(self, except_in: list[Path]) -> list[Path]:
        """Return what can be imported from the folders that its .pth files and the hooks of editable installs name."""
        found = self.pth_folders()
        for site in self.sites:
            for hook in site.glob("_*editable*.py"):
                found += map(Path, re.findall(r"""['"](/[^'"]+)['"]""", os.fsdecode(hook.read_bytes())))
        outside = [place for place in found if not any(map(place.resolve().is_relative_to, except_in))]
        return [path for place in outside for path in _importable(place)]


def pth_lines(file: Path) -> list[str]:
    return os.fsdecode(file.read_bytes()).splitlines()


def _importable(place: Path) -> list[Path]:
    """The folder is often a whole checkout, with tools and data beside the code."""
    if (place / "__init__.py").exists() or not place.is_dir():
        return [place, place.with_suffix(".py")] if place.name else []
    folders = [folder for folder in place.glob("*/") if folder.name not in _NEVER_PACKAGES]
    packages = [folder for folder in folders if folder.name.isidentifier()]
    return [*packages, *place.glob("*.py"), *place.glob("*.so")]


@lru_cache(maxsize=1)
def interpreter_of(user: UserCheckout) -> Interpreter | None:
    """Return None for a repository that has files, and no Python among them."""
    if user.files.paths and not any(path.endswith(".py") for path in user.files.paths):
        return None
    folders = [root / folder for root in user.roots for folder in dict.fromkeys([user.folder, ""])]
    return next((Interpreter(path) for path in _candidates(folders) if path.is_file()), None)


@lru_cache(maxsize=1)
def of_subfolders(user: UserCheckout) -> dict[str, Interpreter]:
    """Return the further environments that projects in the repository have for themselves, by project."""
    if not (main := interpreter_of(user)):
        return {}
    found = {}
    for folder in project_folders(user.files, PROJECT_FILES):
        path = next(filter(Path.is_file, _environments_in([root / folder for root in user.roots])), None)
        if path and Interpreter(path) != main:
            found[folder] = Interpreter(path)
    return found


def _environments_in(folders: list[Path]) -> Iterator[Path]:
    return (folder / name / "bin/python" for folder in folders for name in (".venv", "venv", "env", ".env"))


def _candidates(folders: list[Path]) -> Iterator[Path]:
    """Yield the environments in the project, the active one, that of Poetry or Pipenv, and then Python on PATH."""
    yield from _environments_in(folders)
    if active := os.environ.get("VIRTUAL_ENV"):
        yield Path(active, "bin/python")
    for sign, question in (("poetry.lock", "poetry env info -p"), ("Pipfile", "pipenv --venv")):
        if (folders[0] / sign).exists() and (answer := _run(question.split(), folders[0])).code == 0:
            yield Path(answer.output.strip().rpartition("\n")[2], "bin/python")
    for found in filter(None, map(shutil.which, ("python3", "python"))):
        if "/shims/" in found:  # pyenv and asdf choose the version by the current folder.
            found = _run([found, "-c", "import sys; print(sys.executable)"], folders[0]).output.strip()
        yield Path(found).absolute()


def _run(argv: list[str], cwd: Path) -> process.Finished:
    return process.run(argv, cwd=cwd, env=secrets.environment(), timeout=60)
