"""Reads which Python packages a tree's manifests and lock files ask for, and which are installed."""

import ast
import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from dietrich_adapters.ecosystems.python import ini

_FOR_TESTS = re.compile(r"(?i)test|dev|^ci$")


class Dependency(NamedTuple):
    file: str
    line: str
    always: bool
    """If False, it is an extra, which counts only if the user has that package."""

    @property
    def requirement(self) -> Requirement | None:
        """The parsed line, or None for a path, a URL or an option."""
        with suppress(InvalidRequirement):
            return None if self.line.endswith((".whl", ".tar.gz")) and "@" not in self.line else Requirement(self.line)
        return None

    @property
    def name(self) -> str:
        return canonicalize_name(self.requirement.name) if self.requirement else ""


def installed_in(sites: list[Path]) -> dict[str, metadata.Distribution]:
    """Return the packages by name. If two folders have the same one, the first wins."""
    found = list(metadata.distributions(path=list(map(str, sites))))
    return {canonicalize_name(package.name or ""): package for package in reversed(found)}


def read(texts: Mapping[str, str]) -> Iterator[Dependency]:
    for name, content in texts.items():
        # A broken manifest is skipped, because the project's own tools will report it.
        with suppress(ValueError, SyntaxError, LookupError, TypeError, AttributeError):
            for line, always in _lines(name, content):
                if line.strip():
                    yield Dependency(name, line.strip(), always)


def _lines(name: str, content: str) -> Iterator[tuple[str, bool]]:
    """Yield each requirement, and whether it is always needed."""
    if name.endswith(".txt"):
        lines = re.sub(r"(?m)(^|\s)#.*|\s--hash\S+", "", content.replace("\\\n", " ")).split("\n")
        always = not re.search(r"doc|lint|constraints", name)
        yield from ((line, always) for line in lines if not re.match(r"-[rc] ", line))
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
        yield from ((line, True) for line in ini.section(content, "options").get("install_requires", "").split("\n"))
    else:
        yield from _of_setup_py(content)


def _of_setup_py(content: str) -> Iterator[tuple[str, bool]]:
    for node in ast.walk(ast.parse(content)):
        match node:
            case ast.keyword(arg=str(label)):
                pass
            case ast.Assign(targets=[target, *_]):
                label = ast.unparse(target)
            case _:
                continue
        if re.search(r"(?i)require|deps|dependencies", label) and "python" not in label:
            lists = [part for part in ast.walk(node) if isinstance(part, ast.List | ast.Tuple)]
            values = [item.value for part in lists for item in part.elts if isinstance(item, ast.Constant)]
            yield from ((value, "extras" not in label) for value in values if isinstance(value, str))
