"""The user's repository and packages, from which Dietrich's own checkouts are made."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Protocol

from dietrich.checkouts import carry, siblings
from dietrich.checkouts.confinement import Confinement, choose
from dietrich.git import Files, Repo
from dietrich.model.settings import Settings
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.packages import UserCheckout
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS
from dietrich_adapters.hashing import digest, signature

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
    _trees_by_time: dict[datetime, str] = field(default_factory=dict)

    @cached_property
    def confinement(self) -> Confinement | None:
        """Raise the cause if the settings ask for a sandbox, and none can start."""
        if not self.settings.sandbox:
            return None
        return Confinement(choose(self.settings), self.settings, self.repo)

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
        return carry.example_copies(self.repo)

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
