"""Finds the Python that the user runs the project with."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from dietrich_adapters import process, secrets
from dietrich_adapters.ecosystems.files import FileKinds, project_folders
from dietrich_adapters.ecosystems.packages import UserCheckout
from dietrich_adapters.ecosystems.python import managers

if TYPE_CHECKING:
    from importlib.metadata import Distribution

PROJECT_FILES = FileKinds(
    manifests="pyproject.toml setup.cfg setup.py tox.ini pytest.ini",
    package_lists="requirements.txt Pipfile manage.py noxfile.py tox.toml hatch.toml pixi.toml",
)
_WITH_CONDA = FileKinds(PROJECT_FILES.manifests, f"{PROJECT_FILES.package_lists} environment.yml environment.yaml")
_NEVER_PACKAGES = ("__pycache__", "node_modules", "venv", "env", "build", "dist", "docs", "htmlcov")
_PRINT_SITES = "import json, sys; print(json.dumps([p for p in sys.path if p.endswith('-packages')]))"
_PRINT_VERSION = "import sys; print('%d.%d' % sys.version_info[:2])"
_PRINT_VARIABLES = "import json, os; print(json.dumps(dict(os.environ)))"
_ACTIVATE = 'for script in "${@:3}"; do . "$script"; done >/dev/null 2>&1; echo; exec "$1" -BISc "$2"'


@dataclass(frozen=True)
class Interpreter:
    path: Path
    manager: str = field(default="", compare=False)
    local_packages: Path | None = None

    @property
    def venv(self) -> Path | None:
        return self.path.parents[1] if (self.path.parent.parent / "pyvenv.cfg").is_file() else None

    @property
    def conda_prefix(self) -> Path | None:
        """The environments of pixi are conda environments too."""
        return self.path.parents[1] if (self.path.parent.parent / "conda-meta").is_dir() else None

    @cached_property
    def conda_variables(self) -> dict[str, str]:
        """Those that conda packages set on activation, to find their data and their compilers."""
        prefix = self.conda_prefix
        if not prefix or not (scripts := sorted(prefix.glob("etc/conda/activate.d/*.sh"))):
            return {}
        before = secrets.environment() | {"CONDA_PREFIX": str(prefix)}
        argv = ["bash", "-c", _ACTIVATE, "bash", str(self.path), _PRINT_VARIABLES, *map(str, scripts)]
        with suppress(ValueError, IndexError):
            after = json.loads(process.run(argv, cwd=Path("/"), env=before, timeout=60).output.splitlines()[-1])
            changed = [name for name in after.keys() - {"PATH", "PWD", "SHLVL", "_"} if after[name] != before.get(name)]
            return {name: after[name] for name in changed}
        return {}

    @cached_property
    def sites(self) -> list[Path]:
        """The folders that hold its packages."""
        if self.local_packages and not self.venv:
            return [self.local_packages / self.run("-c", _PRINT_VERSION).output.strip() / "lib"]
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
        return _run([str(self.path), "-B", *arguments], Path("/"))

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
    return _first(_candidates(folders))


@lru_cache(maxsize=1)
def of_subfolders(user: UserCheckout) -> dict[str, Interpreter]:
    """Return the further environments that projects in the repository have for themselves, by project."""
    if not (main := interpreter_of(user)):
        return {}
    found = {}
    for folder in project_folders(user.files, _WITH_CONDA):
        places = [root / folder for root in user.roots]
        own = _first(_environments_in(places))
        if not own and folder not in ("", user.folder):  # For these two, the active environment has come first.
            own = _first(_managed(places))
        if own and own != main:
            found[folder] = own
    return found


def _first(candidates: Iterable[Interpreter]) -> Interpreter | None:
    return next((candidate for candidate in candidates if candidate.path.is_file()), None)


def _environments_in(folders: list[Path]) -> Iterator[Interpreter]:
    names = (".venv", "venv", "env", ".env")
    return (Interpreter(folder / name / "bin/python") for folder in folders for name in names)


def _managed(folders: list[Path], active: Collection[managers.Environment] = ()) -> Iterator[Interpreter]:
    """Yield those with pytest first. One without it may be for docs or linters, so its name must speak for it."""
    found = [*active, *(environment for folder in folders for environment in managers.environments(folder))]
    ranked = []
    for environment in found:
        prefix = environment.python.parent.parent
        has_pytest = bool(environment.local_packages) or any(prefix.glob("lib/*/site-packages/pytest"))
        is_for_tests = "test" in environment.name
        if has_pytest or is_for_tests or environment.name == "default":
            rank = (not has_pytest, environment not in active, not is_for_tests, environment.name != "default")
            ranked.append((rank, Interpreter(environment.python, environment.manager, environment.local_packages)))
    yield from (interpreter for _, interpreter in sorted(ranked, key=lambda pair: pair[0]))


def _candidates(folders: list[Path]) -> Iterator[Interpreter]:
    """Yield the environments in the project, the active one, those that a manager keeps, and then Python on PATH."""
    yield from _environments_in(folders)
    if active := os.environ.get("VIRTUAL_ENV"):
        yield Interpreter(Path(active, "bin/python"))
    for sign, question in (("poetry.lock", "poetry env info -p"), ("Pipfile", "pipenv --venv")):
        if (folders[0] / sign).exists() and (answer := _run(question.split(), folders[0])).code == 0:
            yield Interpreter(Path(answer.output.strip().rpartition("\n")[2], "bin/python"))
    yield from _managed(folders, managers.active_conda())
    for found in filter(None, map(shutil.which, ("python3", "python"))):
        if "/shims/" in found:  # pyenv and asdf choose the version by the current folder.
            found = _run([found, "-c", "import sys; print(sys.executable)"], folders[0]).output.strip()
        yield Interpreter(Path(found).absolute())


def _run(argv: list[str], cwd: Path) -> process.Finished:
    return process.run(argv, cwd=cwd, env=secrets.environment(), timeout=60)
