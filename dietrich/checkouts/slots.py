"""The numbered folders outside the repository that hold checkouts. Reusing one costs only the files that differ."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Literal, get_args

from platformdirs import user_cache_path

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.base.locks import locked
from dietrich.git import Repo
from dietrich.git.worktree import remove

Kind = Literal["test", "confined", "work", "read"]


class Slot:
    """One such folder. A killed run's work is found through these file names, so they must stay."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lock = folder.with_suffix(".lock")
        self.checkout = folder / "checkout"
        self.index = folder / "index"
        self.caches = folder / "caches"
        self.installed = folder / "installed.json"
        self.provided_paths = folder / "furniture"  # Checkouts of released versions have this name.
        self.hidden_files = folder / "hidden"
        self.rewritten_files = folder / "rewritten.json"
        self.outside_stamps = folder / "outside.json"
        self.running_services = folder / "services"
        self.programs = folder / "bin"
        self.repository_file = folder / "repository"
        self.owner_file = folder / "owner"
        self.owner_time_file = folder / "owner-created"

    @property
    def owner(self) -> str:
        """The number of the run whose work may lie here unsaved. While there is one, no other run gets the slot."""
        return self.owner_file.read_text() if self.owner_file.exists() else ""

    def claim(self, number: str, created: float) -> None:
        self.owner_time_file.write_text(repr(created))
        self.owner_file.write_text(number)

    def release(self) -> None:
        self.owner_file.unlink()

    def belongs_to(self, number: str, created: float) -> bool:
        """A run in another clone may have the same number."""
        if self.owner != number:
            return False
        self._migrate_claim(number, created)
        return self.owner_time_file.exists() and self.owner_time_file.read_text() == repr(created)

    def _migrate_claim(self, number: str, created: float) -> None:
        """Complete a claim that has only a number. It is this run's if it was made after the run began."""
        if not self.owner_time_file.exists() and self.owner_file.stat().st_mtime >= created:
            self.claim(number, created)

    @property
    def is_in_use_by_an_agent(self) -> bool:
        return bool(self.owner) and self.provided_paths.exists()


def cache_folder(repo: Repo | None) -> Path:
    return _first_usable([user_cache_path("dietrich"), _temporary_folder()], repo)


def _temporary_folder() -> Path:
    return Path(tempfile.gettempdir(), f"dietrich-{os.getuid()}")


def _first_usable(folders: list[Path], repo: Repo | None) -> Path:
    for folder in folders:
        with suppress(OSError):
            # A tool that searches the parent folders would find the user's packages in place of the checkout's.
            if not (repo and folder.resolve().is_relative_to(repo.root)):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                if folder.stat().st_uid == os.getuid() and os.access(folder, os.W_OK):
                    return folder.resolve()
    raise Inconclusive("There is no folder for checkouts.", "Set XDG_CACHE_HOME to a writable one.")


def _places() -> list[Path]:
    """Return the folders that may hold checkouts, best first.

    Test runners and web frameworks ignore files below a folder whose name starts with a dot, such as `.cache`.
    """
    places = [user_cache_path("dietrich"), Path.home() / "dietrich-checkouts", _temporary_folder()]
    return sorted(places, key=lambda place: "/." in str(place.resolve()))


def _name(repo: Repo) -> str:
    return hashlib.sha256(os.fsencode(repo.common_dir)).hexdigest()[:12]


def _home(repo: Repo) -> Path:
    folder = _first_usable(_places(), repo) / _name(repo)
    folder.mkdir(exist_ok=True)
    return folder


def sandbox_cache(repo: Repo) -> Path:
    """Confined commands get this in place of the user's caches, where they could plant files for later builds."""
    folder = _home(repo) / "sandbox-cache-v1"
    folder.mkdir(exist_ok=True)
    return folder


def bytecode_folder(repo: Repo) -> Path:
    folder = _home(repo) / "bytecode-v1"
    folder.mkdir(exist_ok=True)
    return folder


def all_of(repo: Repo) -> list[Slot]:
    """Return the repository's slots in every place, because another one may have been the best before."""
    homes = {place.resolve() / _name(repo) for place in _places()}
    folders = [folder for home in sorted(homes) for kind in get_args(Kind) for folder in home.glob(f"{kind}-*/")]
    return [Slot(folder) for folder in folders if not folder.is_symlink() and folder.stat().st_uid == os.getuid()]


def owned_by(repo: Repo, number: str, created: float, last_used: str) -> list[Slot]:
    """Return the slots that hold unsaved work of a run."""
    known = [Slot(Path(last_used))] if last_used else []
    found = {slot.folder: slot for slot in known + all_of(repo)}
    return [slot for slot in found.values() if slot.belongs_to(number, created)]


def _identity(repo: Repo) -> str:
    """Return a value that no other clone has, not even one at the same path."""
    file = repo.common_dir / "dietrich/identity"
    if not file.exists():
        file.parent.mkdir(exist_ok=True)
        text.replace_file(file, f"1 {os.urandom(16).hex()}")
    return file.read_text()


@contextmanager
def lease(repo: Repo, kind: Kind) -> Iterator[Slot]:
    """Lock the first slot of this kind that is free."""
    for number in count():
        slot = Slot(_home(repo) / f"{kind}-{number}")
        with locked(slot.lock, wait=False) as held:
            if held is not None and not slot.owner:
                if not slot.repository_file.exists() or slot.repository_file.read_text() != _identity(repo):
                    remove(slot.folder)
                    slot.folder.mkdir()
                    slot.repository_file.write_text(_identity(repo))
                yield slot
                return
