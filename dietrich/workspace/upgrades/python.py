"""What has to be installed over the user's Python packages for a tree, and what has to be hidden."""

import ast
import configparser
import json
import re
import shlex
import shutil
import sys
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import metadata
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from dietrich.errors import CannotTell
from dietrich.workspace.python import Interpreter

_FOR_TESTS = re.compile(r"(?i)test|dev|^ci$")


class Wish(NamedTuple):
    file: str
    line: str
    always: bool
    """Otherwise it is an extra, and counts only if the user has that package."""

    @property
    def requirement(self) -> Requirement | None:
        """None for a path, an address or an option."""
        with suppress(InvalidRequirement):
            return None if self.line.endswith((".whl", ".tar.gz")) and "@" not in self.line else Requirement(self.line)
        return None

    @property
    def name(self) -> str:
        return canonicalize_name(self.requirement.name) if self.requirement else ""


def steps(interpreter: Interpreter, old: Mapping[str, str], new: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """The commands, and the modules to hide."""
    sites = [str(site) for site in interpreter.sites]
    have = {
        str(canonicalize_name(dist.name or "")): dist for dist in reversed(list(metadata.distributions(path=sites)))
    }
    before, after = set(_wishes(old)), set(_wishes(new))
    unmet = sorted(wish for wish in after - before if not _is_met(wish, have))
    if _poetry(old) != _poetry(new) and old.get("poetry.lock") == new.get("poetry.lock"):
        raise CannotTell("Poetry's dependencies changed, but not its lock file.", "Run `poetry lock`.", "upgrade")
    commands = _commands(unmet, new, have)
    kept = {wish.name for wish in after}
    dropped = {wish.name for wish in before if wish.name in have} - kept if all(w.name for w in unmet) else set()
    for name, dist in have.items():  # what another package needs would be installed anyway
        wanted = [Wish("", line, True) for line in dist.requires or [] if "extra ==" not in line]
        dropped -= {wish.name for wish in wanted} if name in kept or name == "pytest" else set()
    files = [file.parts[0] for name in dropped - {"pip", "pytest", "setuptools"} for file in have[name].files or []]
    return commands, sorted(
        {name for file in files if (name := file.removesuffix(".py")).isidentifier()} - {"__pycache__"}
    )


def _is_met(wish: Wish, have: Mapping[str, metadata.Distribution]) -> bool:
    if not (wanted := wish.requirement):
        return False
    if wish.name not in have:
        return not wish.always
    return not wanted.url and not wanted.extras and wanted.specifier.contains(have[wish.name].version, prereleases=True)


def _commands(unmet: list[Wish], new: Mapping[str, str], have: Mapping[str, metadata.Distribution]) -> list[str]:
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


def _wishes(texts: Mapping[str, str]) -> Iterator[Wish]:
    for name, content in texts.items():
        # A broken manifest is for the project's own tools to complain about.
        with suppress(ValueError, SyntaxError, LookupError, TypeError, AttributeError, configparser.Error):
            yield from (Wish(name, line.strip(), always) for line, always in _lines(name, content) if line.strip())


def _lines(name: str, content: str) -> Iterator[tuple[str, bool]]:
    if name.endswith(".txt"):
        lines = re.sub(r"(?m)(^|\s)#.*|\s--hash\S+", "", content.replace("\\\n", " ")).split("\n")
        yield from (
            (line, not re.search(r"doc|lint|constraints", name)) for line in lines if not re.match(r"-[rc] ", line)
        )
    elif name == "Pipfile.lock":
        sections = [json.loads(content).get(section, {}) for section in ("default", "develop")]
        yield from ((package + entry.get("version", ""), True) for part in sections for package, entry in part.items())
    elif name.endswith(".lock"):
        for package in tomllib.loads(content).get("package", []):
            if not {"editable", "virtual"}.intersection(package.get("source", ())):
                yield f"{package['name']}=={package['version']}", name == "poetry.lock" and not package.get("optional")
    elif name == "pyproject.toml":
        data = tomllib.loads(content)
        project = data.get("project", {})
        groups = {"": project.get("dependencies", [])} | project.get("optional-dependencies", {})
        for group, lines in [*groups.items(), *data.get("dependency-groups", {}).items()]:
            yield from ((line, not group or bool(_FOR_TESTS.search(group))) for line in lines if isinstance(line, str))
    elif name == "setup.cfg":
        parser = configparser.RawConfigParser(strict=False)
        parser.read_string(content)
        yield from ((line, True) for line in parser.get("options", "install_requires", fallback="").split("\n"))
    else:
        for node in ast.walk(ast.parse(content)):
            label = (
                node.arg
                if isinstance(node, ast.keyword)
                else ast.unparse(node.targets[0])
                if isinstance(node, ast.Assign)
                else ""
            )
            if re.search(r"(?i)require|deps|dependencies", label or "") and "python" not in (label or ""):
                lists = [part for part in ast.walk(node) if isinstance(part, ast.List | ast.Tuple)]
                values = [item.value for part in lists for item in part.elts if isinstance(item, ast.Constant)]
                yield from ((value, "extras" not in (label or "")) for value in values if isinstance(value, str))
