"""Decides whether node_modules has to be installed for a tree, and with which command."""

import posixpath
import shlex

from dietrich_adapters.ecosystems.files import in_test_folder, name_of, parse_manifest
from dietrich_adapters.ecosystems.packages import Destination, Setup

_PNPM = "CI=true pnpm install --prefer-offline --no-frozen-lockfile"
_NPM = "npm install --prefer-offline --no-audit --no-fund --fetch-retries=0"
_INSTALLERS = {
    "pnpm-lock.yaml": _PNPM,
    "pnpm-workspace.yaml": _PNPM,
    "yarn.lock": "yarn install",
    "package-lock.json": _NPM,
    "npm-shrinkwrap.json": _NPM,
    "package.json": f"{_NPM} --no-package-lock",
}
_DEPENDENCY_KEYS = (
    "dependencies devDependencies optionalDependencies peerDependencies overrides resolutions workspaces pnpm"
)


def plan(destination: Destination, has_modules: bool) -> Setup:
    """An install must succeed where dependencies changed. It is worth a try where the user has installed nothing."""
    edited = list(filter(_is_manifest, destination.changed))
    if not edited and has_modules:
        return Setup()
    manifests = list(filter(_is_manifest, destination.new.named(*_INSTALLERS)))
    old = destination.old.texts(edited)
    new = destination.new.texts(manifests[:200] + edited)
    upgraded = [path for path in edited if _declared(path, old.get(path, "")) != _declared(path, new.get(path, ""))]
    if upgraded:
        return Setup(recipe=new, commands=_commands(destination, upgraded, manifests))
    own = posixpath.join(destination.user.folder, "package.json")
    has_dependencies = any(_declared(path, new[path]) for path in new if name_of(path) == "package.json")
    if own in new and has_dependencies and not has_modules and not destination.has_setup_command:
        return Setup(recipe=new, optional_commands=_commands(destination, [own], manifests))
    return Setup()


def _commands(destination: Destination, changed: list[str], manifests: list[str]) -> list[str]:
    commands = []
    for root in sorted({_install_root(path, manifests) for path in changed}):
        if name := next((name for name in _INSTALLERS if posixpath.join(root, name) in destination.new.paths), None):
            relative = posixpath.relpath(root or ".", destination.user.folder or ".")
            commands.append(f"(cd {shlex.quote('./' + relative)} && {_INSTALLERS[name]})")
    return commands


def _is_manifest(path: str) -> bool:
    return name_of(path) in _INSTALLERS and "node_modules/" not in path and not in_test_folder(path)


def _declared(path: str, content: str) -> object:
    """Return the dependencies in a manifest or lock file. A new version of the package itself is no change to them."""
    if not path.endswith(".json"):
        return content
    data = parse_manifest(path, content)
    if name_of(path) == "package.json":
        return {key: data[key] for key in _DEPENDENCY_KEYS.split() if data.get(key)}
    return {name: entry for name, entry in (data.get("packages") or data.get("dependencies") or {}).items() if name}


def _install_root(path: str, manifests: list[str]) -> str:
    """Return the nearest folder with a lock file, or else the outermost with a package.json."""
    parts = path.split("/")[:-1]
    upwards = ["/".join(parts[:depth]) for depth in range(len(parts), -1, -1)]
    locked = {posixpath.dirname(one) for one in manifests if name_of(one) != "package.json"}
    with_lock = [folder for folder in upwards if folder in locked]
    with_package = [folder for folder in reversed(upwards) if posixpath.join(folder, "package.json") in manifests]
    return [*with_lock, *with_package, upwards[0]][0]
