"""Finds the environments that hatch, pixi, conda and PDM keep for a project, by reading their files.

None of these programs is started. They may not be on PATH, and even `hatch env find` installs the project's plugins.
"""

import base64
import hashlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from dietrich_adapters.ecosystems.files import parse_manifest, table_at, value_at

_CONDA_NAME = re.compile(r"""(?m)^name: *["']?([\w.+-]+)""")


class Environment(NamedTuple):
    manager: str
    name: str
    python: Path
    local_packages: Path | None = None
    """PDM can keep the packages in the project's `__pypackages__`, with no virtual environment."""


def environments(folder: Path) -> Iterator[Environment]:
    """Yield those that the project in this folder may have. Not all of them exist."""
    for find in (_of_pdm, _of_pixi, _of_hatch, _of_conda):
        with suppress(OSError):
            yield from find(folder)


def active_conda() -> list[Environment]:
    """Many shells activate conda's base environment unasked, so that one says nothing about the project."""
    prefix = os.environ.get("CONDA_PREFIX")
    if not prefix or os.environ.get("CONDA_DEFAULT_ENV") == "base":
        return []
    return [Environment("conda", "default", Path(prefix, "bin/python"))]


def _of_pdm(folder: Path) -> Iterator[Environment]:
    """PDM saves the interpreter that it uses, wherever that lies."""
    saved = _text(folder / ".pdm-python").strip() or value_at(_toml(folder / ".pdm.toml"), "python", "path")
    if saved and isinstance(saved, str):
        local = folder / "__pypackages__"
        yield Environment("pdm", "default", folder / saved, local if local.is_dir() else None)


def _of_pixi(folder: Path) -> Iterator[Environment]:
    """If the environments are detached, `.pixi/envs` is a link to their folder."""
    for prefix in sorted(folder.glob(".pixi/envs/*/")):
        yield Environment("pixi", prefix.name, prefix.resolve() / "bin/python")


def _of_hatch(folder: Path) -> Iterator[Environment]:
    pyproject = _toml(folder / "pyproject.toml")
    declared = table_at(pyproject, "tool", "hatch", "envs") | table_at(_toml(folder / "hatch.toml"), "envs")
    for name in declared:
        if isinstance(path := value_at(declared, name, "path"), str):
            yield Environment("hatch", name, folder / path / "bin/python")
    project = re.sub(r"[-_.]+", "-", str(value_at(pyproject, "project", "name") or "")).lower()
    store = _hatch_store(folder)
    if folder in store.parents:
        prefixes = sorted(store.glob("*/"))
    elif store == Path.home() / ".virtualenvs":  # All projects share this folder, with no subfolder for each.
        prefixes = [store / name for name in (project, *declared) if name]
    else:
        place = str(folder).casefold() if sys.platform == "darwin" else str(folder)
        identity = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(place)).digest()).decode()[:8]
        prefixes = sorted((store / (project or f"{identity}-unmanaged") / identity).glob("*/"))
    for prefix in prefixes:
        is_default = prefix.name == project or prefix.name.endswith("-unmanaged")
        yield Environment("hatch", "default" if is_default else prefix.name, prefix / "bin/python")


def _hatch_store(folder: Path) -> Path:
    """Return the folder for virtual environments, which the user's settings of hatch may move."""
    config = os.environ.get("HATCH_CONFIG") or _user_folder("XDG_CONFIG_HOME", ".config") / "hatch/config.toml"
    folders = table_at(_toml(Path(config)), "dirs")
    if chosen := value_at(folders, "env", "virtual"):
        return folder / _expanded(chosen)
    data = os.environ.get("HATCH_DATA_DIR") or folders.get("data")
    return (_expanded(data) if data else _user_folder("XDG_DATA_HOME", ".local/share") / "hatch") / "env/virtual"


def _of_conda(folder: Path) -> Iterator[Environment]:
    """Take those that an environment file names, and those that lie in the project's folder."""
    for history in sorted(folder.glob("*/conda-meta/history")):
        yield Environment("conda", "default", history.parents[1] / "bin/python")
    for file in sorted(folder.glob("*env*.y*ml")):
        for name in _CONDA_NAME.findall(_text(file)):
            yield from (Environment("conda", "default", prefix / "bin/python") for prefix in _conda_prefixes(name))


def _conda_prefixes(name: str) -> list[Path]:
    """conda, mamba and micromamba all list what they create in one file, unless the user has turned that off."""
    listed = map(Path, _text(Path.home() / ".conda/environments.txt").splitlines())
    stores = [part for key in ("CONDA_ENVS_PATH", "CONDA_ENVS_DIRS") for part in os.environ.get(key, "").split(":")]
    if root := os.environ.get("MAMBA_ROOT_PREFIX"):
        stores.append(f"{root}/envs")
    if program := os.environ.get("CONDA_EXE"):
        stores.append(str(Path(program).parent.parent / "envs"))
    in_stores = [_expanded(store) / name for store in [*stores, "~/.conda/envs"] if store]
    return [*in_stores, *(prefix for prefix in listed if prefix.name == name)]


def _user_folder(variable: str, on_linux: str) -> Path:
    usual = "Library/Application Support" if sys.platform == "darwin" else on_linux
    return Path(os.environ.get(variable) or Path.home() / usual)


def _expanded(path: object) -> Path:
    return Path(os.path.expanduser(os.path.expandvars(str(path))))  # noqa: PTH111


def _text(file: Path) -> str:
    with suppress(OSError):
        return os.fsdecode(file.read_bytes())
    return ""


def _toml(file: Path) -> dict[str, Any]:
    return parse_manifest(file.name, _text(file))
