"""The user's repository and packages, from which Dietrich's own checkouts are made."""

import json
import os
import re
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Protocol

from dietrich.checkouts import carry, consent, siblings
from dietrich.checkouts.confinement import NETWORK, Confinement, Grant, NotConfinable, choose
from dietrich.git import Files, Repo
from dietrich.model.events import Ask, nobody_answers
from dietrich.model.settings import Settings
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.packages import UserCheckout
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS
from dietrich_adapters.hashing import digest, signature
from dietrich_adapters.sandboxes import home

_SEARCH_PATHS = ("PYTHONPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB", "CLASSPATH", "GEM_HOME", "GEM_PATH")


class Store(Protocol):
    """Keeps text by key from one command to the next. The ledger does that."""

    def get(self, key: str) -> str | None: ...

    def put(self, key: str, record: str | None) -> None: ...


@dataclass(frozen=True)
class Origin:
    repo: Repo
    settings: Settings
    folder: str
    """The project's folder in the repository. Its commands run there."""
    head: str | None
    """The commit that git shows as HEAD inside a checkout."""
    base: str
    """The tree before the change."""
    store: Store
    cancel: threading.Event
    is_foreign: bool = False
    """The user has not written the code that is judged. It is an agent's, a pull request's or a patch's."""
    ask: Ask = nobody_answers
    _trees_by_time: dict[datetime, str] = field(default_factory=dict)

    @property
    def confinement(self) -> Confinement | None:
        """How the project's commands are confined. Raise the cause if they must be, and no sandbox can start."""
        if self.settings.sandbox is not None or not self.is_foreign:
            return self.sandboxed() if self.settings.sandbox else None
        if isinstance(self._sandbox, NotConfinable):
            self.do_without_sandbox(self._sandbox)
            return None
        return None if consent.given(self.repo) == "suite" else self.sandboxed()

    def do_without_sandbox(self, obstacle: NotConfinable) -> None:
        """Raise the obstacle, unless the user agrees or has agreed before."""
        if consent.given(self.repo) in (obstacle.what, "suite"):
            return
        if not self.ask(obstacle.cause, "Run agents' code with your rights in this repository, from now on?"):
            raise obstacle
        consent.give(self.repo, obstacle.what)

    def sandboxed(self) -> Confinement:
        """Return the confinement with all that the base's tests have needed so far, whether or not it is used."""
        if isinstance(self._sandbox, NotConfinable):
            raise self._sandbox
        may_get_network = "sandbox_network" not in self.settings.model_fields_set
        return self._sandbox.granting(grant for grant in self._learnt if may_get_network or grant != NETWORK)

    @cached_property
    def _sandbox(self) -> Confinement | NotConfinable:
        settings = self.settings
        given = [Grant("port", str(port)) for port in settings.sandbox_ports]
        given += [NETWORK] if settings.sandbox_network else []
        try:
            return Confinement(choose(settings), settings, self.repo, self._needed_paths(), frozenset(given))
        except NotConfinable as error:
            return error

    def _needed_paths(self) -> tuple[Path, ...]:
        """Return the packages, the programs, and the paths that the user's variables and commands name."""
        settings = self.settings
        on_path = [Path(part) for part in os.environ.get("PATH", "").split(":") if part.startswith("/")]
        programs = [*on_path, *home.linked_programs(on_path), Path(sys.executable), *self.package_folders]
        commands = [settings.test, settings.setup, settings.before_test, settings.after_test, *settings.checks.values()]
        values = [value for name, value in os.environ.items() if name not in (*home.MOVING_VARIABLES, "PWD", "OLDPWD")]
        named = home.named_in(filter(None, [*commands, *values]))
        found = [*self.user.roots, *home.known_tools().values(), *home.installations([*programs, *named])]
        return tuple({form for path in found if os.access(path, os.F_OK) for form in (path, path.resolve())})

    @cached_property
    def _learnt(self) -> set[Grant]:
        return {Grant(*pair) for pair in json.loads(self.store.get(self._key_of_grants) or "[]")}

    @property
    def _key_of_grants(self) -> str:
        return digest("grants", 1, self.folder)

    def learn(self, grants: Iterable[Grant]) -> None:
        """Remember that the base's tests need these too."""
        self._learnt.update(grants)
        self.store.put(self._key_of_grants, json.dumps(sorted(self._learnt)))

    @cached_property
    def files(self) -> Files:
        return Files(self.repo, self.base)

    @cached_property
    def user(self) -> UserCheckout:
        roots = [self.repo.root]
        if self.repo.common_dir.name == ".git" and self.repo.common_dir.parent != self.repo.root:
            roots.append(self.repo.common_dir.parent)
        return UserCheckout(roots, self.folder, self.files)

    @cached_property
    def package_folders(self) -> list[Path]:
        """All that the tests may load and no tree holds: the user's packages, and the folders that those lead to."""
        words = re.findall(r"[\w./-]+", " ".join([self.settings.test or "", *self.settings.checks.values()]))
        found = [folder.resolve() for ecosystem in ECOSYSTEMS for folder in ecosystem.package_folders(self.user, words)]
        links = [link for folder in found for link in _links_in(folder)]
        scripts = [Path(word) for word in words if word.startswith("/") and _is_script(Path(word))]
        named = [*siblings.absolute_in(self._manifests), *(self.repo.root / sibling for sibling in self.siblings)]
        found += [path.resolve() for path in (*links, *scripts, *named)]
        for name in _SEARCH_PATHS:
            found += [Path(part).resolve() for part in os.environ.get(name, "").split(":") if part.startswith("/")]
        untracked = [folder for folder in found if self.tracked_path(folder) is None]
        folders = {folder for folder in untracked if not self.repo.root.is_relative_to(folder)}
        return sorted(folder for folder in folders if folders.isdisjoint(folder.parents))

    @cached_property
    def packages(self) -> str:
        """A digest of what every checkout gets unasked: the user's packages, and their copies of `.env` examples."""
        return digest(*map(signature, self.package_folders), *map(repr, self.example_copies.items()))

    @cached_property
    def example_copies(self) -> dict[str, bytes]:
        """They are read once, so that a secret which the user adds meanwhile reaches no checkout."""
        return carry.example_copies(self.repo, self.head)

    def tracked_path(self, path: Path) -> str | None:
        """Return the path in the repository, if this is a file or folder of the user's checkout that git tracks."""
        for root in self.user.roots:
            if path.is_relative_to(root):
                inner = str(path.relative_to(root))
                files = self.files.paths
                return inner if inner == "." or inner in files or inner in files.folders else None
        return None

    @cached_property
    def siblings(self) -> list[str]:
        return siblings.named_in(self._manifests, self.repo.root)

    @cached_property
    def _manifests(self) -> dict[str, str]:
        return siblings.read_manifests(self.files)

    def checked_out_at(self, time: float) -> str:
        """Return the tree of the user's HEAD at a time. The reflog counts whole seconds, so that second is left out."""
        moment = datetime.fromtimestamp(max(time - 1, 0), UTC)
        if moment not in self._trees_by_time:
            commit = self.repo.resolve(f"HEAD@{{{moment:%Y-%m-%d %H:%M:%S} +0000}}")
            self._trees_by_time[moment] = self.repo.tree_of(commit) if commit else self.base
        return self._trees_by_time[moment]


def _links_in(folder: Path, with_scopes: bool = True) -> Iterator[Path]:
    """Yield the linked packages. Those of a scope lie in a folder whose name starts with `@`."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                yield Path(entry)
            if with_scopes and entry.name.startswith("@"):
                yield from _links_in(Path(entry), with_scopes=False)


def _is_script(file: Path) -> bool:
    return file.is_file() and (os.access(file, os.X_OK) or bool(paths.language(file.name)))
