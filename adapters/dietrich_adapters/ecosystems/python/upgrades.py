"""Decides what has to be installed over the user's Python packages for a tree, and what has to be hidden."""

import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from importlib.metadata import Distribution

from dietrich_adapters.ecosystems.packages import SetupError
from dietrich_adapters.ecosystems.python import dependencies
from dietrich_adapters.ecosystems.python.dependencies import Dependency
from dietrich_adapters.ecosystems.python.interpreter import Interpreter

Installed = Mapping[str, Distribution]


def plan(interpreter: Interpreter, old: Mapping[str, str], new: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """Compare two versions of the manifests. Return the install commands, and the modules of dropped dependencies."""
    if _poetry_sections(old) != _poetry_sections(new) and old.get("poetry.lock") == new.get("poetry.lock"):
        raise SetupError("Poetry's dependencies changed, but its lock file did not.", "Run `poetry lock`.")
    installed = dependencies.installed_in(interpreter.sites)
    before = set(dependencies.read(old))
    after = set(dependencies.read(new))
    unmet = sorted(dependency for dependency in after - before if not _is_met(dependency, installed))
    # A path or an address may bring any package, so then nothing is known to be dropped.
    hidden = _dropped_modules(before, after, installed) if all(one.name for one in unmet) else []
    return _commands(unmet, new, installed), hidden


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


def _commands(unmet: list[Dependency], manifests: Mapping[str, str], installed: Installed) -> list[str]:
    uses_uv = "uv.lock" in manifests or "[tool.uv" in manifests.get("pyproject.toml", "")
    if shutil.which("uv") and (uses_uv or "pip" not in installed):
        install = "uv pip install -q"
    else:
        pip = "python -m pip" if "pip" in installed else f'{shlex.quote(sys.executable)} -m pip --python "$VIRTUAL_ENV"'
        install = f"{pip} install -q --disable-pip-version-check --retries 1"
    if "uv.lock" in manifests and shutil.which("uv") and any(not one.file.endswith(".txt") for one in unmet):
        listing = '"$VIRTUAL_ENV/locked.txt"'
        return [f"uv export -q --locked --no-emit-workspace --no-hashes -o {listing} && {install} -r {listing}"]
    # A requirements file is installed whole, because its options say where the packages come from.
    lists = sorted({one.file for one in unmet if one.file.endswith(".txt") and "constraints" not in one.file})
    words = [word for name in lists for word in ("-r", name)] + [one.line for one in unmet if one.file not in lists]
    return [f"{install} {shlex.join(words)}"] if words else []


def _poetry_sections(manifests: Mapping[str, str]) -> list[str]:
    return re.findall(r"(?m)^\[tool\.poetry[\w.-]*dependencies\][^\[]*", manifests.get("pyproject.toml", ""))
