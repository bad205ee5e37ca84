"""The harness: all that decides how tests run and what they expect.

Source and harness can be taken from different sides of a change. The base's harness on the candidate's source shows
whether the old tests still hold; the candidate's on the base's source, whether the new ones prove anything.
"""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from dietrich.base import paths
from dietrich.git import Change, Entry, Repo, trees
from dietrich.judge.gate.harness import inline, manifests, scripts
from dietrich.workspace import Result

MOST_SEARCHES = 500
_SETTINGS = re.compile(
    r"(^|/)(\.?pytest\.(ini|toml)|tox\.toml|noxfile\.py|\.coveragerc|(site|user)customize\.py|[^/]+\.pth|manage\.py"
    r"|(jest|vitest|vite|babel|ava|karma)\.[\w.]*(config|conf|workspace|setup)[\w.]*|setupTests\.\w+|tsconfig[\w.]*\.json"
    r"|\.(mocha|babel|swc|npm|yarn|nyc|c8|tap)rc[\w.]*|\.pnpmfile\.cjs|turbo\.json|nx\.json|\.env\.test[\w.]*"
    r"|(GNUm|M|m)akefile|[^/]+\.mk|[Jj]ustfile|Taskfile\.ya?ml|Rakefile|\.rspec|phpunit\.xml[\w.]*|go\.work"
    r"|settings\.gradle(\.kts)?|gradle\.properties|mvnw|gradlew|CTestConfig\.cmake)$"
    r"|(^|/)(\.cargo|\.mvn|node_modules|[^/]+\.(dist|egg)-info)/|^\.config/nextest\.toml$"
)
_RUNNERS_OWN = {*sys.stdlib_module_names, "pytest", "_pytest", "pluggy", "iniconfig", "coverage", "tox"}
_EXPECTED = re.compile(r"(?i)expect|golden|case|vector|sample|\.(out|ref|ok)$")
_ASSERTS = re.compile(
    r"(?m)^[ \t]*(import|from) (pytest|unittest)\b|^def (assert|expect|check|verify)_?\w*\(.*\n(.+\n)*?\s+assert "
    r"|\*testing\.T|testing\.TB|\bexpect\(.*\)\.to|\bassert\.\w*[eE]qual\("
)


class Sides(NamedTuple):
    change: Change
    old: str
    new: str


@dataclass
class Harness:
    repo: Repo
    base: str
    tree: str
    changes: list[Change]
    folder: str
    command: str
    before: Result
    unsearched: list[str] = field(default_factory=list)
    """Files that `whole` had no time to look up."""

    @cached_property
    def whole(self) -> list[str]:
        """The changed files that are harness and nothing else."""
        changed = [path for change in self.changes for path in change.paths]
        named = {path for path in changed if paths.is_test(path) or _SETTINGS.search(path) or self._shadows(path)}
        deleted = {change.path for change in self.changes if not change.new}
        named |= {path for path in deleted if paths.name(path) in ("tox.ini", "setup.cfg", "pyproject.toml")}
        if rest := [path for path in changed if path not in named and paths.name(path) not in manifests.BLENDERS]:
            reached = scripts.reached(self.repo, self.base, self.folder, self.command)
            named |= reached.intersection(rest)
            named |= self._only_for_tests([path for path in rest if path not in named], reached)
        return [path for path in changed if path in named]

    def _shadows(self, path: str) -> bool:
        """A new Python module that would be imported in place of the runner's or the standard library's."""
        top = re.sub(r"^src/", "", path.removeprefix(f"{self.folder}/")).removesuffix(".py").partition("/")[0]
        if not path.endswith(".py") or top not in _RUNNERS_OWN:
            return False
        place = path[: path.index(top) + len(top)]
        return not any(known.startswith((f"{place}/", f"{place}.")) for known in self.repo.files(self.base))

    def _only_for_tests(self, changed: list[str], reached: set[str]) -> set[str]:
        """Whatever their names: files that held tests, and data or assertions that only tests mention."""
        held_tests = {test.file for test in self.before.tests.values()}
        base = self.repo.files(self.base)
        code = self.repo.texts(self.base, list(filter(paths.language, changed)))
        found = {path for path in changed if path in held_tests and ">>>" not in code.get(path, "")}
        suspects = [path for path, old in code.items() if _ASSERTS.search(old) and not path.endswith(".rs")]
        suspects += [path for path in changed if path in base and path not in code and _may_be_data(path)]
        suspects = sorted(set(suspects) - found, key=lambda path: (not _EXPECTED.search(path), path))
        self.unsearched = suspects[MOST_SEARCHES:]
        for path in suspects[:MOST_SEARCHES]:
            users = self.repo.grep(self.base, _names_for(path), words=True)
            users = [user for user in users if user != path and not paths.is_prose(user)]
            # What a script mentions may as well be the input of a build.
            expected = _EXPECTED.search(path) and (path in self.command or set(users) & (reached | {"Makefile"}))
            found |= {path} if expected or (users and all(map(paths.is_test, users))) else set()
        return found

    @cached_property
    def _shared(self) -> list[Sides]:
        """The changed files that may hold both source and harness."""
        shared = [one for one in self.changes if one.new and one.path not in self.whole and _blender(one.path)]
        old = self.repo.texts(self.base, [change.old_path for change in shared])
        new = self.repo.texts(self.tree, [change.path for change in shared])
        return [Sides(change, old.get(change.old_path, ""), new.get(change.path, "")) for change in shared]

    @cached_property
    def _mixed(self) -> list[Sides]:
        """Those of them in which the old harness is no longer as it was."""
        rust = [one for one in self._shared if one.change.path.endswith(".rs")]
        intact = rust if inline.rust_tests_only_grew([(one.old, one.new) for one in rust]) else []
        return [
            one for one in self._shared if one not in intact and _blend(one.change.path, one.new, one.old) != one.new
        ]

    @cached_property
    def paths(self) -> list[str]:
        return [*self.whole, *(one.change.path for one in self._mixed)]

    def old_tests_on_new_source(self, spared: list[str]) -> str:
        old = self.repo.files(self.base)
        entries = {path: old.get(path) for path in self.whole if path not in spared}
        entries |= {one.change.path: self._entry(one.change.path, one.new, one.old) for one in self._mixed}
        return trees.edit(self.repo, self.tree, entries)

    def new_tests_on_old_source(self) -> str:
        new = self.repo.files(self.tree)
        entries = {path: new.get(path) for path in self.whole}
        entries |= {s.change.old_path: self._entry(s.change.path, s.old, s.new) for s in self._shared if s.old}
        return trees.edit(self.repo, self.base, entries)

    def _entry(self, path: str, source: str, harness: str) -> Entry:
        return Entry(self.repo.files(self.tree)[path].mode, self.repo.store(_blend(path, source, harness).encode()))


def _blender(path: str) -> Callable[[str, str], str] | None:
    return manifests.BLENDERS.get(paths.name(path)) or inline.BLENDERS.get(path.rpartition(".")[2])


def _blend(path: str, source: str, harness: str) -> str:
    """The text `source`, with the harness of the text `harness`."""
    blender = _blender(path)
    return blender(source, harness) if blender else source


def _may_be_data(path: str) -> bool:
    return not (paths.is_lock_file(path) or re.search(r"(?i)(^|/)(readme|changelog|go\.mod|requirements)[^/]*$", path))


def _names_for(path: str) -> list[str]:
    """How code would mention the file: a module by its stem, data by its name or its folder's."""
    *folders, name = path.split("/")
    if paths.language(path):
        return [folders[-1] if folders and name.endswith((".go", "__init__.py")) else name.partition(".")[0]]
    return [name, *(folder for folder in folders[-1:] if _EXPECTED.search(folder))]
