"""How a checkout gets the packages that the user has installed, and those that its tree adds."""

import posixpath
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dietrich_adapters.ecosystems.files import TreeFiles, in_test_folder, is_auxiliary
from dietrich_adapters.ecosystems.shell_lines import in_folder


class SetupError(Exception):
    """The tree's dependencies cannot be installed. The two arguments are the cause and the remedy."""


@dataclass(frozen=True, eq=False)
class UserCheckout:
    roots: list[Path]
    """The user's checkout. For a linked worktree the main checkout follows, because its packages may serve both."""
    folder: str
    """The project's folder in the repository."""
    files: TreeFiles


class Earlier(NamedTuple):
    """A tree that came before the one that a checkout will hold."""

    files: TreeFiles
    changed: list[str]
    """The paths that differ between the two."""


@dataclass(frozen=True)
class Destination:
    """A checkout that is about to be filled."""

    user: UserCheckout
    path: Path
    """Its parent folder is free for whatever must stay outside the checkout."""
    new: TreeFiles
    """The tree that the checkout will hold."""
    base: Earlier
    """The tree before the change. What the change adds to its dependencies must be installed."""
    checked_out_at: Callable[[float], Earlier]
    """Returns the tree that the user had at a time. Their packages belong to the one of the last install."""
    has_setup_command: bool
    caches: Path | None
    """An agent's sandbox may not write to the home folder, so its checkout has this folder for build caches."""
    cancel: threading.Event

    def redirect(self, text: str) -> str:
        """Turn each path into the user's checkout into the same path in this one."""
        roots = "|".join(re.escape(str(root)) for root in self.user.roots)
        return re.sub(rf"(?<![\w./-])({roots})(?![\w.-])", lambda _: str(self.path), text)


@dataclass(frozen=True)
class Setup:
    """What one ecosystem needs in one checkout. The steps happen in the order of the fields."""

    kept: list[str] = field(default_factory=list)
    """These paths stay when another tree is loaded, and are part of no snapshot."""
    folders: list[Path] = field(default_factory=list)
    """The packages lie here. The folders are made anew when they, the recipe or the commands have changed."""
    recipe: object = None
    fill: Callable[[], object] = lambda: None
    """Makes the folders from the user's packages."""
    activate: Callable[[dict[str, str]], object] = lambda env: None
    """Changes the variables that the project's commands get."""
    activate_in: dict[str, Callable[[dict[str, str]], object]] = field(default_factory=dict)
    """Changes them further for the commands that run in a folder of the repository."""
    commands: list[str] = field(default_factory=list)
    """These install what the tree needs beyond the user's packages. Each must succeed."""
    optional_commands: list[str] = field(default_factory=list)
    """If one of these fails, the tests will say what they miss."""
    builds: list[str] = field(default_factory=list)
    """These compile what the tests import. A change that makes one of them fail is red."""
    sources: list[str] = field(default_factory=list)
    """The files that the builds read. All steps are done again when one of these has changed."""


def downloads(destination: Destination, command: str, manifest: str, *also_read: str) -> Setup:
    """Plan to run a command beside each of these manifests, and again when one of them or the other files changes."""
    folders = map(posixpath.dirname, destination.new.named(manifest))
    projects = [folder for folder in folders if not is_auxiliary(folder) and not in_test_folder(f"{folder}/")]
    commands = [in_folder(command, folder, destination.user.folder) for folder in projects]
    return Setup(optional_commands=commands, sources=destination.new.named(manifest, *also_read) if commands else [])


def only_drops(old: str, new: str) -> bool:
    """Tell whether a list of packages, in any format, names no package or version that it did not name before."""

    def words(text: str) -> set[str]:
        return set(re.findall(r"""[^\s,:"'\[\]{}]+""", re.sub(r".*content-hash.*", "", text)))

    return words(new) <= words(old)
