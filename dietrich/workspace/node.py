"""The user's node_modules with the checkout's code.

They are copied. Through a link, a workspace package would resolve to the user's copy, and `npm ci` would empty the
user's folder; through hard links, an edit would reach it.
"""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from dietrich.git.listing import Listing
from dietrich_adapters import process, secrets

# pnpm would find the copy out of place, and install anew.
ENVIRONMENT = {"pnpm_config_verify_deps_before_run": "false", "npm_config_update_notifier": "false"}


def folders(files: Listing) -> list[str]:
    """Where node_modules may be."""
    manifests = [path for path in files.named("package.json") if "node_modules/" not in path]
    return [f"{path.removesuffix('package.json')}node_modules" for path in manifests]


def copy(source: Path, target: Path, move: Callable[[str], str]) -> None:
    source = source.resolve()
    clone = ["cp", "-Rpc"] if sys.platform == "darwin" else ["cp", "-a", "--reflink=auto"]
    if process.run([*clone, str(source), str(target)], cwd=source, env=secrets.environment(), timeout=3600).code:
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(source, target, symlinks=True)
    for link in filter(Path.is_symlink, [*target.glob("*"), *target.glob("@*/*"), *target.glob(".bin/*")]):
        # A link into the user's checkout must now lead into ours, and any other to the same place as before.
        place = os.path.normpath((source / link.relative_to(target)).parent / link.readlink())
        if link.readlink().is_absolute() or (move(place) == place and not Path(place).is_relative_to(source)):
            link.unlink()
            link.symlink_to(move(place))
