"""The user's repository and packages, from which Dietrich's own checkouts are made."""

import threading
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from dietrich.git import Files, Repo
from dietrich.model.settings import Settings
from dietrich_adapters.ecosystems.packages import UserCheckout
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS
from dietrich_adapters.hashing import digest
from dietrich_adapters.sandboxes.protocol import Sandbox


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
    sandbox: Sandbox

    @cached_property
    def user(self) -> UserCheckout:
        roots = [self.repo.root]
        if self.repo.common_dir.name == ".git" and self.repo.common_dir.parent != self.repo.root:
            roots.append(self.repo.common_dir.parent)
        return UserCheckout(roots, self.folder, Files(self.repo, self.base))

    @cached_property
    def packages(self) -> str:
        """A digest of what the user has installed. It is part of a stored key, so its order must stay."""
        return digest(*(stamp for one in reversed(ECOSYSTEMS) for stamp in one.package_stamps(self.user)))

    @cached_property
    def installed_for_tree(self) -> str:
        """The tree that the user's packages are taken to belong to: the base when they were first seen.

        So an upgrade that has landed since then is installed in each checkout, until the user installs it too.
        """
        key = digest("fits", self.folder, self.packages)
        if (tree := self.store.get(key)) and self.repo.resolve(tree, "tree"):
            return tree
        if self.user.files.paths:
            self.store.put(key, self.base)
        return self.base
