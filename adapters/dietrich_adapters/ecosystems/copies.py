"""Gives a checkout copies of the ignored files and folders that hold the user's packages.

Through a link, an autoloader would find its way to the user's source, and an install would change the user's packages.
"""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from dietrich_adapters.ecosystems.files import is_below
from dietrich_adapters.ecosystems.packages import Destination, Setup, UserCheckout


def installed(user: UserCheckout, places: Iterable[str]) -> dict[str, Path]:
    """Return those of these paths in the repository that the user has, each with where it lies."""
    return {place: root / place for place in places for root in reversed(user.roots) if (root / place).exists()}


def folders(user: UserCheckout, places: Iterable[str]) -> list[Path]:
    return [path for place, path in installed(user, places).items() if place not in user.files.paths]


def plan(destination: Destination, places: Iterable[str], search_paths: Iterable[str] = ()) -> Setup:
    """Copy each of these paths, unless the tree has it. The variables in `search_paths` will lead into the checkout."""
    tracked = destination.new.paths
    free = [
        place
        for place in places
        if (destination.path / place).parent.resolve().is_relative_to(destination.path.resolve())
        and not any(is_below(path, place) or is_below(place, path) for path in tracked)
    ]
    # What the user's tree has and this one lacks was deleted by the change.
    sources = installed(destination.user, [place for place in free if place not in destination.user.files.paths])

    def fill() -> None:
        for place, source in sources.items():
            _copy(source.resolve(), destination.path / place, destination)

    def activate(env: dict[str, str]) -> None:
        env |= {name: destination.redirect(env[name]) for name in search_paths if name in env}

    return Setup(
        kept=free,
        folders=[destination.path / place for place in free],
        recipe=sources,
        fill=fill,
        activate=activate,
    )


def original_target(link: Path, source: Path, copy: Path) -> Path:
    """For a link in the copy of a folder, return where the same link in the folder itself leads."""
    return Path(os.path.normpath((source / link.relative_to(copy)).parent / link.readlink()))


def _copy(source: Path, target: Path, destination: Destination) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_file():
        shutil.copy2(source, target)
        return
    shutil.copytree(source, target, symlinks=True)
    for link in filter(Path.is_symlink, list(target.rglob("*"))):
        # A link into the user's checkout must now lead into ours. Any other must lead to the same place as before.
        old_place = original_target(link, source, target)
        link.unlink()
        if old_place.is_relative_to(source):
            link.symlink_to(target / old_place.relative_to(source))
        else:
            link.symlink_to(destination.redirect(str(old_place)))
