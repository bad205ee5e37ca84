"""Gives a checkout a copy of the user's node_modules.

Links would not do. Through a symbolic link, a workspace package would resolve to the user's code, and `npm ci` would
empty the user's folder. Through hard links, an edit would reach the user's files.
"""

import posixpath
import re
import shutil
import sys
from collections.abc import Collection
from pathlib import Path

from dietrich_adapters import process, secrets
from dietrich_adapters.ecosystems.copies import original_target
from dietrich_adapters.ecosystems.files import TreeFiles, in_test_folder, is_auxiliary, is_below, matcher
from dietrich_adapters.ecosystems.node import upgrades
from dietrich_adapters.ecosystems.packages import Destination, Setup, UserCheckout
from dietrich_adapters.ecosystems.shell_lines import in_folder
from dietrich_adapters.hashing import digest

# Without the first, pnpm would find the copy out of place and install anew.
_VARIABLES = {"pnpm_config_verify_deps_before_run": "false", "npm_config_update_notifier": "false"}
# Node's headers usually lie beside the program. Without that option, node-gyp would download them.
_BUILD_ADDON = """npm_config_nodedir=$(node -p 'path.join(process.execPath, "../..")') npx -c 'node-gyp rebuild'"""
_is_addon_source = matcher("*.{c,cc,cpp,cxx,h,hh,hpp,m,mm,gyp,gypi}")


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
    if not (places := _places(files)):
        return Setup(activate=lambda env: _activate(env, destination))
    committed = {path.partition("node_modules")[0] for path in files.paths if "node_modules/" in f"{path}/"}
    places = [place for place in places if place.removesuffix("node_modules") not in committed]
    sources = installed(destination.user, files)
    when_installed = destination.checked_out_at(_last_install(sources.values())) if sources else destination.base
    install = upgrades.plan(destination, when_installed, has_modules=bool(sources))
    dropped = upgrades.dropped(destination, when_installed, sources)
    addons = [posixpath.dirname(path) for path in files.named("binding.gyp")]
    addons = [folder for folder in addons if not is_auxiliary(folder) and not in_test_folder(f"{folder}/")]

    local = _local_packages(files) if sources else {}
    copied = [folder for name, folder in local.items() if any(_is_copy(modules, name) for modules in sources.values())]
    inputs = [path for path in files.paths if any(is_below(path, folder) for folder in copied)] if copied else []

    def fill() -> None:
        _linked_packages(destination).mkdir()
        for place in sources.keys() & places:
            _copy(sources[place], destination.path / place, destination)
            for name in dropped:
                _remove_package(destination.path / place / name)
            for name, folder in local.items():
                _refresh_copy(destination.path / place, name, destination.path / folder)

    return Setup(
        kept=places,
        folders=[*(destination.path / place for place in places), _linked_packages(destination)],
        recipe=(sources, install.recipe, dropped),
        fill=fill,
        activate=lambda env: _activate(env, destination),
        commands=install.commands,
        optional_commands=install.optional_commands,
        builds=[in_folder(_BUILD_ADDON, folder, destination.user.folder) for folder in addons],
        sources=[*inputs, *filter(_is_addon_source, files.paths if addons else ())],
    )


def _activate(env: dict[str, str], destination: Destination) -> None:
    env |= _VARIABLES
    if "NODE_PATH" in env:
        env["NODE_PATH"] = destination.redirect(env["NODE_PATH"])


def _last_install(folders: Collection[Path]) -> float:
    """Each installer leaves a file of its own. A folder's own time also changes when a tool adds its cache."""
    marks = [folder / name for folder in folders for name in (".package-lock.json", ".modules.yaml", ".yarn-integrity")]
    return max(path.stat().st_mtime for path in [*filter(Path.exists, marks)] or folders)


def _local_packages(files: TreeFiles) -> dict[str, str]:
    """Return the folder of each package that a manifest takes from the repository itself, by name."""
    found = {}
    manifests = [place.replace("node_modules", "package.json") for place in _places(files)]
    for manifest, content in files.texts(manifests).items():
        for name, relative in re.findall(r'"((?:@\w[\w.-]*/)?\w[\w.-]*)"\s*:\s*"file:([^"]+)"', content):
            folder = posixpath.normpath(posixpath.join(posixpath.dirname(manifest), relative))
            if f"{folder}/package.json" in files.paths:
                found[name] = folder
    return found


def _is_copy(modules: Path, name: str) -> bool:
    """Yarn and pnpm copy such a package, where npm links to it."""
    return (modules / name).is_dir() and (modules / name).resolve().is_relative_to(modules.resolve())


def _refresh_copy(modules: Path, name: str, source: Path) -> None:
    if _is_copy(modules, name):
        copy = (modules / name).resolve()
        for old in (entry for entry in copy.iterdir() if entry.name != "node_modules"):
            _remove_package(old)
        shutil.copytree(source, copy, symlinks=True, dirs_exist_ok=True, ignore=shutil.ignore_patterns("node_modules"))


def _remove_package(folder: Path) -> None:
    if folder.is_symlink() or folder.is_file():
        folder.unlink()
    shutil.rmtree(folder, ignore_errors=True)


def _copy(source: Path, target: Path, destination: Destination) -> None:
    source = source.resolve()
    _clone(source, target, destination)
    for link in filter(Path.is_symlink, [*target.glob("*"), *target.glob("@*/*"), *target.glob(".bin/*")]):
        # A link into the user's checkout must now lead into ours. Any other must lead to the same files as before.
        old_place = original_target(link, source, target)
        new_place = Path(destination.redirect(str(old_place)))
        leads_outside = new_place == old_place and not old_place.is_relative_to(source)
        if leads_outside and destination.caches and old_place.is_dir():  # An agent could edit it.
            new_place = _linked_packages(destination) / digest(str(old_place))[:12] / old_place.name
            if not new_place.exists():
                new_place.parent.mkdir(parents=True)
                _clone(old_place.resolve(), new_place, destination)
        if link.readlink().is_absolute() or leads_outside:
            link.unlink()
            link.symlink_to(new_place)


def _linked_packages(destination: Destination) -> Path:
    return destination.path.parent / "linked-packages"


def _clone(source: Path, target: Path, destination: Destination) -> None:
    clone = ["cp", "-Rpc"] if sys.platform == "darwin" else ["cp", "-a", "--reflink=auto"]
    argv = [*clone, str(source), str(target)]
    if process.run(argv, cwd=source, env=secrets.environment(), timeout=3600, cancel=destination.cancel).code:
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(source, target, symlinks=True)
