"""What has to be installed over the user's Python packages for a tree, and what has to be hidden."""

import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from importlib import metadata

from packaging.utils import canonicalize_name

from dietrich.base.errors import Inconclusive
from dietrich.workspace.python import Interpreter
from dietrich.workspace.upgrades import wishes
from dietrich.workspace.upgrades.wishes import Dependency


def steps(interpreter: Interpreter, old: Mapping[str, str], new: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """The commands, and the modules to hide."""
    sites = [str(site) for site in interpreter.sites]
    have = {
        str(canonicalize_name(dist.name or "")): dist for dist in reversed(list(metadata.distributions(path=sites)))
    }
    before = set(wishes.read(old))
    after = set(wishes.read(new))
    unmet = sorted(wish for wish in after - before if not _is_met(wish, have))
    if _poetry(old) != _poetry(new) and old.get("poetry.lock") == new.get("poetry.lock"):
        raise Inconclusive("Poetry's dependencies changed, but not its lock file.", "Run `poetry lock`.", "upgrade")
    commands = _commands(unmet, new, have)
    kept = {wish.name for wish in after}
    dropped = {wish.name for wish in before if wish.name in have} - kept if all(w.name for w in unmet) else set()
    for name, dist in have.items():  # what another package needs would be installed anyway
        wanted = [Dependency("", line, True) for line in dist.requires or [] if "extra ==" not in line]
        dropped -= {wish.name for wish in wanted} if name in kept or name == "pytest" else set()
    files = [file.parts[0] for name in dropped - {"pip", "pytest", "setuptools"} for file in have[name].files or []]
    return commands, sorted(
        {name for file in files if (name := file.removesuffix(".py")).isidentifier()} - {"__pycache__"}
    )


def _is_met(wish: Dependency, have: Mapping[str, metadata.Distribution]) -> bool:
    if not (wanted := wish.requirement):
        return False
    if wish.name not in have:
        return not wish.always
    return not wanted.url and not wanted.extras and wanted.specifier.contains(have[wish.name].version, prereleases=True)


def _commands(unmet: list[Dependency], new: Mapping[str, str], have: Mapping[str, metadata.Distribution]) -> list[str]:
    uses_uv = "uv.lock" in new or "[tool.uv" in new.get("pyproject.toml", "")
    if shutil.which("uv") and (uses_uv or "pip" not in have):
        install = "uv pip install -q"
    else:
        pip = "python -m pip" if "pip" in have else f'{shlex.quote(sys.executable)} -m pip --python "$VIRTUAL_ENV"'
        install = f"{pip} install -q --disable-pip-version-check --retries 1"
    if "uv.lock" in new and shutil.which("uv") and any(not wish.file.endswith(".txt") for wish in unmet):
        listing = '"$VIRTUAL_ENV/locked.txt"'
        return [f"uv export -q --locked --no-emit-workspace --no-hashes -o {listing} && {install} -r {listing}"]
    # A requirements file goes in whole, for its options say where the packages come from.
    lists = sorted({wish.file for wish in unmet if wish.file.endswith(".txt") and "constraints" not in wish.file})
    words = [word for name in lists for word in ("-r", name)] + [wish.line for wish in unmet if wish.file not in lists]
    return [f"{install} {shlex.join(words)}"] if words else []


def _poetry(texts: Mapping[str, str]) -> list[str]:
    return re.findall(r"(?m)^\[tool\.poetry[\w.-]*dependencies\][^\[]*", texts.get("pyproject.toml", ""))
