"""The user's Python packages with the checkout's code.

Each checkout gets a small virtual environment of its own, laid over the project's. It sees the packages there, but
whatever is installed goes into the overlay, and every editable install points at the checkout.
"""

import json
import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from dietrich.base.hashing import signature
from dietrich_adapters import process, secrets

_SITES = "import json, sys; print(json.dumps([p for p in sys.path if p.endswith('-packages')]))"


@dataclass(frozen=True)
class Interpreter:
    path: Path

    @property
    def venv(self) -> Path | None:
        return self.path.parents[1] if (self.path.parent.parent / "pyvenv.cfg").is_file() else None

    @cached_property
    def sites(self) -> list[Path]:
        if self.venv and not re.search(r"system-site-packages = true", (self.venv / "pyvenv.cfg").read_text()):
            return sorted(self.venv.glob("lib/*/site-packages"))
        asked = _run([str(self.path), "-c", _SITES], Path("/"))
        with suppress(ValueError, IndexError):
            return [Path(site) for site in json.loads(asked.output.splitlines()[-1])]
        return []

    def signature(self) -> list[str]:
        return [str(self.path.resolve()), *(signature(site, depth=2) for site in self.sites)]


def _run(argv: list[str], cwd: Path) -> process.Finished:
    return process.run(argv, cwd=cwd, env=secrets.environment(), timeout=60)


def find(*folders: Path) -> Interpreter | None:
    """The project's own interpreter: in one of its folders, activated, managed by a tool, or on PATH."""
    return next((Interpreter(path) for path in _candidates(folders) if path.is_file()), None)


def _candidates(folders: tuple[Path, ...]) -> Iterator[Path]:
    yield from (folder / name / "bin/python" for folder in folders for name in (".venv", "venv", "env", ".env"))
    yield from (Path(os.environ[name], "bin/python") for name in ["VIRTUAL_ENV"] if os.environ.get(name))
    for lock, ask in (("poetry.lock", "poetry env info -p"), ("Pipfile", "pipenv --venv")):
        if (folders[0] / lock).exists() and (answer := _run(ask.split(), folders[0])).code == 0:
            yield Path(answer.output.strip().rpartition("\n")[2], "bin/python")
    for found in filter(None, map(shutil.which, ("python3", "python"))):
        if "/shims/" in found:  # pyenv and asdf choose by the folder
            found = _run([found, "-c", "import sys; print(sys.executable)"], folders[0]).output.strip()
        yield Path(found).absolute()


def lay_over(
    interpreter: Interpreter, overlay: Path, first: list[Path], move: Callable[[str], str], hidden: list[str]
) -> None:
    """Make the overlay. `first` goes before the packages; `move` turns the user's paths into the checkout's."""
    if _run([str(interpreter.path), "-m", "venv", "--without-pip", str(overlay)], Path("/")).code:
        return  # Python 2, say. The tests then run in the interpreter as it is, and their imports are verified.
    own = next(overlay.glob("lib/*/site-packages"))
    (own / "!dietrich.pth").write_bytes(b"".join(os.fsencode(f"{path}\n") for path in [*first, *interpreter.sites]))
    for site in reversed(interpreter.sites):
        for file in site.glob("*.pth"):
            lines = [_redirected(line, site, own, move) for line in os.fsdecode(file.read_bytes()).splitlines()]
            (own / file.name).write_bytes(os.fsencode("\n".join(lines) + "\n"))
    for name in hidden:
        (own / f"{name}.py").write_text(f"raise ModuleNotFoundError(\"No module named '{name}'\", name='{name}')\n")
    _wrap_scripts(interpreter, overlay / "bin")


def _redirected(line: str, site: Path, own: Path, move: Callable[[str], str]) -> str:
    if found := re.match(r"import[ \t]+(\w+)", line):
        finder = site / f"{found[1]}.py"  # an import hook has the paths in a module of its own
        if finder.is_file() and move(source := os.fsdecode(finder.read_bytes())) != source:
            (own / finder.name).write_bytes(os.fsencode(move(source)))
        return move(line.replace("sys._getframe(1).f_locals['sitedir']", repr(str(site))))
    return move(str(_source_folder(site / line.strip()))) if line.strip() and line[0] != "#" else line


def _source_folder(entry: Path) -> Path:
    """The strict mode of setuptools puts a tree of links on the path. The folder that they lead to serves instead."""
    for link in entry.rglob("*.py") if entry.name.startswith("__editable__") else ():
        if link.is_symlink():
            return link.resolve().parents[len(link.relative_to(entry).parts) - 1]
    return entry.resolve()


def editable_folders(interpreter: Interpreter, move: Callable[[str], str]) -> list[str]:
    """In the checkout: the folders that the interpreter's .pth files name in the user's."""
    lines = [
        str(_source_folder(site / line.strip()))
        for site in interpreter.sites
        for file in site.glob("*.pth")
        for line in os.fsdecode(file.read_bytes()).splitlines()
        if line.strip() and not line.startswith(("#", "import"))
    ]
    return [move(line) for line in lines if move(line) != line]


def _wrap_scripts(interpreter: Interpreter, folder: Path) -> None:
    """A console script names its interpreter, and so would leave the overlay."""
    for script in interpreter.path.parent.iterdir():
        with suppress(OSError):
            if (folder / script.name).exists() or not os.access(script, os.X_OK):
                continue
            with script.open("rb") as file:
                start = file.read(500)
            if start.startswith(b"#!") and os.fsencode(interpreter.path.parent / "python") in start:
                call = shlex.join([str(folder / "python"), str(script)])
                (folder / script.name).write_bytes(os.fsencode(f'#!/bin/sh\nexec {call} "$@"\n'))
                (folder / script.name).chmod(0o755)
            elif interpreter.venv:
                (folder / script.name).symlink_to(script)
