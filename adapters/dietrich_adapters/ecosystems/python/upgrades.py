"""Decides what has to be installed over the user's Python packages for a tree, and what has to be hidden."""

import re
import shlex
import shutil
from collections.abc import Mapping
from importlib.metadata import Distribution
from typing import NamedTuple

from dietrich_adapters.ecosystems.python import dependencies
from dietrich_adapters.ecosystems.python.dependencies import Dependency
from dietrich_adapters.ecosystems.python.interpreter import Interpreter

Installed = Mapping[str, Distribution]

# While conda's base environment is active, Poetry would ignore VIRTUAL_ENV.
_POETRY = "unset CONDA_DEFAULT_ENV && poetry lock && poetry install --no-root --no-interaction"


class Upgrade(NamedTuple):
    commands: list[str]
    is_required: bool
    """The change itself asks for the install. Otherwise an earlier commit does, and the user's packages may do."""
    hidden_modules: list[str]
    """The modules of the dependencies that were dropped."""
    manifests: Mapping[str, str]


def plan(
    interpreter: Interpreter, when_installed: Mapping[str, str], base: Mapping[str, str], new: Mapping[str, str]
) -> Upgrade:
    """Compare the manifests of a tree with those of its base, and with those that the user's packages belong to.

    A stale lock file does not stop an install. The gate reports it, with the command that updates it.
    """
    if _poetry_lines(new) - _poetry_lines(base) and base.get("poetry.lock") == new.get("poetry.lock"):
        return Upgrade([_POETRY], is_required=True, hidden_modules=[], manifests=new)
    installed = interpreter.packages
    of_user = set(dependencies.read(when_installed))
    of_base = set(dependencies.read(base))
    after = set(dependencies.read(new))
    unmet = sorted(dependency for dependency in after - (of_user & of_base) if not _is_met(dependency, installed))
    # A path or an address may bring any package, so then nothing is known to be dropped.
    are_all_named = all(dependency.name for dependency in unmet)
    hidden = _dropped_modules(of_user | of_base, after, installed) if are_all_named else []
    return Upgrade(_commands(unmet, new, interpreter), not of_base.issuperset(unmet), hidden, new)


def _is_met(dependency: Dependency, installed: Installed) -> bool:
    if not (wanted := dependency.requirement):
        return False
    if dependency.name not in installed:
        return not dependency.always
    version = installed[dependency.name].version
    return not wanted.url and not wanted.extras and wanted.specifier.contains(version, prereleases=True)


def _dropped_modules(before: set[Dependency], after: set[Dependency], installed: Installed) -> list[str]:
    needed = {dependency.name for dependency in after} | {"pytest"}
    for name in needed & installed.keys():  # What another package needs would be installed anyway.
        lines = [line for line in installed[name].requires or [] if "extra ==" not in line]
        needed |= {Dependency("", line, always=True).name for line in lines}
    dropped = {dependency.name for dependency in before} - needed - {"pip", "setuptools"}
    files = [file for name in dropped & installed.keys() for file in installed[name].files or []]
    modules = {file.parts[0].removesuffix(".py") for file in files} - {"__pycache__"}
    return sorted(filter(str.isidentifier, modules))


def _commands(unmet: list[Dependency], manifests: Mapping[str, str], interpreter: Interpreter) -> list[str]:
    install = interpreter.installer("uv.lock" in manifests or "[tool.uv" in manifests.get("pyproject.toml", ""))
    files = {dependency.file for dependency in unmet}
    if "uv.lock" in manifests and shutil.which("uv") and any(not file.endswith(".txt") for file in files):
        listing = '"$VIRTUAL_ENV/locked.txt"'
        return [f"uv export -q --no-emit-workspace --no-hashes -o {listing} && {install} -r {listing}"]
    # A requirements file is installed whole, because its options say where the packages come from.
    lists = sorted(file for file in files if file.endswith(".txt") and "constraints" not in file)
    words = [word for name in lists for word in ("-r", name)]
    words += [dependency.line for dependency in unmet if dependency.file not in lists]
    return [f"{install} {shlex.join(words)}"] if words else []


def _poetry_lines(manifests: Mapping[str, str]) -> set[str]:
    pyproject = manifests.get("pyproject.toml", "")
    sections = re.findall(r"(?m)^\[tool\.poetry[\w.-]*dependencies\]((?:.|\n(?!\[))*)", pyproject)
    return {line.strip() for section in sections for line in section.splitlines() if line.strip()}
