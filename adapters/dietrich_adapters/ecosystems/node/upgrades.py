"""Decides whether node_modules has to be installed for a tree, and with which command."""

import json
import posixpath
import re
from collections.abc import Mapping
from pathlib import Path

from dietrich_adapters.ecosystems.files import in_test_folder, name_of, parse_manifest
from dietrich_adapters.ecosystems.packages import Destination, Earlier, Setup, only_drops
from dietrich_adapters.ecosystems.shell_lines import in_folder

MOST_MANIFESTS = 200
_PNPM = "CI=true pnpm install --prefer-offline --no-frozen-lockfile"
_NPM = "npm install --prefer-offline --no-audit --no-fund --fetch-retries=0"
_BUN = "bun install --no-save"
_INSTALLERS = {
    "pnpm-lock.yaml": _PNPM,
    "pnpm-workspace.yaml": _PNPM,
    "yarn.lock": "yarn install",
    "bun.lock": _BUN,
    "bun.lockb": _BUN,
    "package-lock.json": _NPM,
    "npm-shrinkwrap.json": _NPM,
    "package.json": f"{_NPM} --no-package-lock",
}
_LISTS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_RULES = ("overrides", "resolutions", "workspaces", "pnpm")


def plan(destination: Destination, installed: Earlier, has_modules: bool) -> Setup:
    """An install must succeed where the change adds a dependency.

    It is worth a try where an earlier commit added one since the user's last install, or where they installed nothing.
    """
    by_change = _with_additions(destination.base, destination)
    by_history = _with_additions(installed, destination)
    if not by_change and not by_history and has_modules:
        return Setup()
    manifests = list(filter(_is_manifest, destination.new.named(*_INSTALLERS)))
    texts = destination.new.texts([*manifests[:MOST_MANIFESTS], *by_change, *by_history])
    own = posixpath.join(destination.user.folder, "package.json")
    has_dependencies = any(_dependencies(path, texts[path]) for path in texts if name_of(path) == "package.json")
    if own in texts and has_dependencies and not has_modules and not destination.has_setup_command:
        by_history.append(own)
    required = _commands(destination, by_change, manifests)
    optional = [line for line in _commands(destination, by_history, manifests) if line not in required]
    return Setup(recipe=texts, commands=required, optional_commands=optional) if required or optional else Setup()


def dropped(destination: Destination, installed: Earlier, modules: Mapping[str, Path]) -> list[str]:
    """Return the packages that the tree no longer asks for, and that a fresh install would not bring either."""
    before = {
        name
        for earlier in (destination.base, installed)
        for path, text in earlier.files.texts(list(filter(_is_package, earlier.changed))).items()
        for name in _dependencies(path, text)
    }
    if not before:
        return []
    texts = destination.new.texts(list(filter(_is_manifest, destination.new.named(*_INSTALLERS))))
    still_named = {word for text in texts.values() for word in re.findall(r"(?:@[\w.-]+/)?[\w.-]+", text)}
    if not (candidates := before - still_named):
        return []
    for folder in modules.values():
        for manifest in (*folder.glob("*/package.json"), *folder.glob("@*/*/package.json")):
            needs = parse_manifest(manifest.name, manifest.read_text(errors="replace"))
            candidates -= {name for key in _LISTS if key != "devDependencies" for name in needs.get(key) or ()}
    return sorted(name for name in candidates if re.fullmatch(r"(@\w[\w.-]*/)?\w[\w.-]*", name))


def _with_additions(earlier: Earlier, destination: Destination) -> list[str]:
    """Return the manifests and lock files that ask for something which they did not ask for in the earlier tree."""
    edited = list(filter(_is_manifest, earlier.changed))
    old = earlier.files.texts(edited)
    return [path for path, text in destination.new.texts(edited).items() if _adds(path, old.get(path, ""), text)]


def _adds(path: str, old: str, new: str) -> bool:
    if not path.endswith(".json"):
        return not only_drops(old, new)
    return not _entries(path, new) <= _entries(path, old)


def _entries(path: str, content: str) -> set[str]:
    """Return what a JSON manifest or lock file asks for. A new version of the package itself is no part of that."""
    data = parse_manifest(path, content)
    if _is_package(path):
        entries = [*_dependencies(path, content).items(), *((key, data[key]) for key in _RULES if data.get(key))]
    else:
        locked = data.get("packages") or data.get("dependencies") or {}
        entries = [(name, [entry.get("version"), entry.get("resolved")]) for name, entry in locked.items() if name]
    return {json.dumps(entry, sort_keys=True) for entry in entries}


def _dependencies(path: str, content: str) -> dict[str, object]:
    lists = map(parse_manifest(path, content).get, reversed(_LISTS))
    return {name: version for listed in lists if isinstance(listed, dict) for name, version in listed.items()}


def _commands(destination: Destination, changed: list[str], manifests: list[str]) -> list[str]:
    commands = []
    for root in sorted({_install_root(path, manifests) for path in changed}):
        if name := next((name for name in _INSTALLERS if posixpath.join(root, name) in destination.new.paths), None):
            commands.append(in_folder(_INSTALLERS[name], root, destination.user.folder))
    return commands


def _is_manifest(path: str) -> bool:
    return name_of(path) in _INSTALLERS and "node_modules/" not in path and not in_test_folder(path)


def _is_package(path: str) -> bool:
    return name_of(path) == "package.json" and _is_manifest(path)


def _install_root(path: str, manifests: list[str]) -> str:
    """Return the nearest folder with a lock file, or else the outermost with a package.json."""
    parts = path.split("/")[:-1]
    upwards = ["/".join(parts[:depth]) for depth in range(len(parts), -1, -1)]
    locked = {posixpath.dirname(manifest) for manifest in manifests if name_of(manifest) != "package.json"}
    with_lock = [folder for folder in upwards if folder in locked]
    with_package = [folder for folder in reversed(upwards) if posixpath.join(folder, "package.json") in manifests]
    if with_lock:
        return with_lock[0]
    return with_package[0] if with_package else upwards[0]
