"""Gives a checkout the folders beside the user's repository that its manifests name, such as `../library`."""

import posixpath
import re
from collections.abc import Mapping
from pathlib import Path

from dietrich.checkouts.slots import Slot
from dietrich.git import Files
from dietrich_adapters.ecosystems import paths

MOST_MANIFESTS = 500
_RELATIVE_PATH = re.compile(r"(?<![\w.])(?:\.\./)+\w[\w.@+/-]*")
_ABSOLUTE_PATH = re.compile(r"""(?:=> *|\bpath *[=:] *["']|file:(?://)?|-e +)(/[^\s"',]+/[^\s"',]+)""")
_COMMENT = re.compile(r"(?m)(^|\s)(#|//).*")
# The slot and its parent belong to this repository. The folder above those is shared with other repositories.
_SIBLING = re.compile(r"(\.\./){1,2}\w[^/]*")


def named_in(manifests: Mapping[str, str], root: Path) -> list[str]:
    """Return the paths from the top of the repository to those folders."""
    found = set()
    for manifest, content in manifests.items():
        for relative in _RELATIVE_PATH.findall(content):
            if sibling := _SIBLING.match(posixpath.normpath(posixpath.join(posixpath.dirname(manifest), relative))):
                found.add(sibling[0])
    return sorted(path for path in found if (root / path).resolve().is_dir())


def absolute_in(manifests: Mapping[str, str]) -> list[Path]:
    """Return the dependencies that the manifests name by a whole path."""
    return [Path(path) for content in manifests.values() for path in _ABSOLUTE_PATH.findall(content)]


def read_manifests(files: Files) -> dict[str, str]:
    """Return their texts without the comments."""
    names = paths.manifests_in(files)[:MOST_MANIFESTS]
    return {path: _COMMENT.sub("", content) for path, content in files.texts(names).items()}


def link(slot: Slot, root: Path, siblings: list[str]) -> None:
    """Put a link to each beside the checkout. A path that leads back into the repository leads into the checkout."""
    for path in siblings:
        place = Path(posixpath.normpath(slot.checkout / path))
        target = (root / path).resolve()
        if place.is_symlink():
            place.unlink()
        if place.exists() or place in vars(slot).values():
            continue
        if not root.is_relative_to(target):
            place.symlink_to(target)
        elif target == root and place.parent == slot.folder:
            place.symlink_to(slot.checkout)
