"""The user's side, from which checkouts are furnished."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from dietrich.base.hashing import digest, signature
from dietrich.config import Settings
from dietrich.git import Repo
from dietrich.ledger import Ledger
from dietrich.workspace import node, python


@dataclass
class Project:
    repo: Repo
    ledger: Ledger
    settings: Settings
    folder: str
    """Where the commands run."""
    head: str | None
    base: str

    @cached_property
    def roots(self) -> list[Path]:
        """The user's checkout, and the main one if that is another: its packages may serve both."""
        main = [self.repo.common_dir.parent] if self.repo.common_dir.name == ".git" else []
        return list(dict.fromkeys([self.repo.root, *main]))

    @cached_property
    def interpreter(self) -> python.Interpreter | None:
        if not any(path.endswith(".py") for path in self.repo.files(self.base)) and self.repo.files(self.base):
            return None
        return python.find(*(root / folder for root in self.roots for folder in dict.fromkeys([self.folder, ""])))

    def node_modules(self, tree: str) -> dict[str, Path]:
        wanted = node.folders(self.repo.files(tree))
        root = next((root for root in self.roots if any((root / name).is_dir() for name in wanted)), None)
        return {name: root / name for name in wanted if root and (root / name).is_dir()}

    @cached_property
    def packages(self) -> str:
        """A sign of what the user has installed."""
        modules = [signature(folder, depth=3) for folder in self.node_modules(self.base).values()]
        return digest(self.interpreter and self.interpreter.signature(), modules)

    @cached_property
    def installed_for_tree(self) -> str:
        """The tree that those packages are taken to fit: the base when they were first seen.

        So an upgrade that has landed since is still installed in each checkout, until the user installs it too.
        """
        key = digest("fits", self.folder, self.packages)
        if (tree := self.ledger.cached(key)) and self.repo.resolve(tree, "tree"):
            return tree
        if self.repo.files(self.base):
            self.ledger.cache(key, self.base)
        return self.base
