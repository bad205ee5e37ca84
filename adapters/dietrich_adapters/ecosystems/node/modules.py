"""Gives a checkout a copy of the user's node_modules.

Links would not do. Through a symbolic link, a workspace package would resolve to the user's code, and `npm ci` would
empty the user's folder. Through hard links, an edit would reach the user's files.
"""

import os
import shutil
import sys
from pathlib import Path

from dietrich_adapters import process, secrets
from dietrich_adapters.ecosystems.files import TreeFiles
from dietrich_adapters.ecosystems.node import upgrades
from dietrich_adapters.ecosystems.packages import Destination, Setup, UserCheckout
from dietrich_adapters.hashing import signature

# Without the first, pnpm would find the copy out of place and install anew.
_VARIABLES = {"pnpm_config_verify_deps_before_run": "false", "npm_config_update_notifier": "false"}


def _places(files: TreeFiles) -> list[str]:
    """Return each path at which this tree may have a node_modules folder."""
    manifests = [path for path in files.named("package.json") if "node_modules/" not in path]
    return [f"{path.removesuffix('package.json')}node_modules" for path in manifests]


def installed(user: UserCheckout, files: TreeFiles) -> dict[str, Path]:
    """Return the user's node_modules folders for this tree, by their paths in it."""
    places = _places(files)
    for root in user.roots:
        if found := {place: root / place for place in places if (root / place).is_dir()}:
            return found
    return {}


def prepare(destination: Destination) -> Setup:
    files = destination.new
    places = _places(files)
    if places:
        committed = {path.partition("node_modules")[0] for path in files.paths if "node_modules/" in f"{path}/"}
        places = [place for place in places if place.removesuffix("node_modules") not in committed]
    sources = installed(destination.user, files)
    install = upgrades.plan(destination, has_modules=bool(sources))

    def fill() -> None:
        for place in sources.keys() & places:
            _copy(sources[place], destination.path / place, destination)

    def activate(env: dict[str, str]) -> None:
        env |= _VARIABLES
        if "NODE_PATH" in env:
            env["NODE_PATH"] = destination.redirect(env["NODE_PATH"])

    return Setup(
        kept=places,
        folders=[destination.path / place for place in places],
        recipe=([signature(sources[place]) for place in places if place in sources], install.recipe),
        fill=fill,
        activate=activate,
        commands=install.commands,
        optional_commands=install.optional_commands,
    )


def _copy(source: Path, target: Path, destination: Destination) -> None:
    source = source.resolve()
    clone = ["cp", "-Rpc"] if sys.platform == "darwin" else ["cp", "-a", "--reflink=auto"]
    argv = [*clone, str(source), str(target)]
    if process.run(argv, cwd=source, env=secrets.environment(), timeout=3600, cancel=destination.cancel).code:
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(source, target, symlinks=True)
    for link in filter(Path.is_symlink, [*target.glob("*"), *target.glob("@*/*"), *target.glob(".bin/*")]):
        # A link into the user's checkout must now lead into ours. Any other must lead to the same place as before.
        old_place = os.path.normpath((source / link.relative_to(target)).parent / link.readlink())
        new_place = destination.redirect(old_place)
        if link.readlink().is_absolute() or (new_place == old_place and not Path(old_place).is_relative_to(source)):
            link.unlink()
            link.symlink_to(new_place)
