"""Numbered folders outside the repository. Reusing one costs only the files that differ."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from dietrich.base.errors import Inconclusive
from dietrich.base.locks import locked
from dietrich.git import Repo
from dietrich.git.worktree import WorkTree


def cache_folder(repo: Repo | None) -> Path:
    from platformdirs import user_cache_path

    for cache in (user_cache_path("dietrich"), Path(tempfile.gettempdir(), f"dietrich-{os.getuid()}")):
        with suppress(OSError):
            # Inside the user's folder, Node would find the user's packages in place of the candidate's.
            if not (repo and cache.resolve().is_relative_to(repo.root)):
                cache.mkdir(mode=0o700, parents=True, exist_ok=True)
                if cache.stat().st_uid == os.getuid() and os.access(cache, os.W_OK):
                    return cache.resolve()
    raise Inconclusive("There is no folder for checkouts.", "Set XDG_CACHE_HOME to a writable one.")


def home(repo: Repo) -> Path:
    folder = cache_folder(repo) / hashlib.sha256(os.fsencode(repo.common_dir)).hexdigest()[:12]
    folder.mkdir(exist_ok=True)
    return folder


def owner(slot: Path) -> str | None:
    """The run whose work may lie here unsaved. Its slot is not given to another."""
    return (slot / "owner").read_text() or None if (slot / "owner").exists() else None


def owned_by(repo: Repo, number: str) -> Path | None:
    return next((slot for slot in home(repo).glob("work-*") if owner(slot) == number), None)


@contextmanager
def lease(repo: Repo, pool: str) -> Iterator[Path]:
    for number in count():
        slot = home(repo) / f"{pool}-{number}"
        with locked(slot.with_suffix(".lock"), wait=False) as held:
            if held is not None and not owner(slot):
                slot.mkdir(exist_ok=True)
                yield slot
                return


@contextmanager
def bare_checkout(repo: Repo, tree: str, head: str | None) -> Iterator[WorkTree]:
    """The tree's files alone, with no packages and no submodules."""
    with lease(repo, "read") as slot:
        checkout = WorkTree(repo, slot / "checkout", slot / "index")
        checkout.load(tree, head, submodules=False)
        yield checkout
