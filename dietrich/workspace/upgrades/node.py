"""Whether node_modules has to be installed for a tree, and how."""

import json
import posixpath
import shlex
from typing import NamedTuple

from dietrich.base import paths
from dietrich.workspace.project import Project

INSTALLERS = {
    "pnpm-lock.yaml": "CI=true pnpm install --prefer-offline --no-frozen-lockfile",
    "pnpm-workspace.yaml": "CI=true pnpm install --prefer-offline --no-frozen-lockfile",
    "yarn.lock": "yarn install",
    "package-lock.json": "npm install --prefer-offline --no-audit --no-fund --fetch-retries=0",
    "npm-shrinkwrap.json": "npm install --prefer-offline --no-audit --no-fund --fetch-retries=0",
    "package.json": "npm install --prefer-offline --no-audit --no-fund --fetch-retries=0 --no-package-lock",
}
KEYS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies", "overrides", "resolutions")


class Install(NamedTuple):
    command: str
    needed: bool
    manifests: list[str]


def step(project: Project, tree: str, changed: list[str]) -> Install | None:
    """Needed where dependencies changed. Worth a try where the user has installed none."""
    repo = project.repo
    files = project.repo.files(tree)
    manifests = list(filter(_is_manifest, files.named(*INSTALLERS)))
    edited = list(filter(_is_manifest, changed))
    if not manifests or (not edited and project.node_modules(tree)):
        return None
    old = repo.texts(project.installed_for_tree, edited)
    new = repo.texts(tree, manifests[:200] + edited)
    upgraded = [path for path in edited if _wants(path, old.get(path, "")) != _wants(path, new.get(path, ""))]
    own = posixpath.join(project.folder, "package.json")
    missing = not project.node_modules(tree) and not project.settings.setup and own in new
    if not upgraded and not (missing and any(_wants(path, new[path]) for path in new if path.endswith("package.json"))):
        return None
    commands = []
    for place in sorted({_root(path, manifests) for path in upgraded or [own]}):
        if name := next((name for name in INSTALLERS if posixpath.join(place, name) in files), None):
            relative = posixpath.relpath(place or ".", project.folder or ".")
            commands.append(f"(cd {shlex.quote('./' + relative)} && {INSTALLERS[name]})")
    return Install(" && ".join(commands), bool(upgraded), [files[path].id for path in manifests]) if commands else None


def _is_manifest(path: str) -> bool:
    return paths.name(path) in INSTALLERS and "node_modules/" not in path and not paths.is_test(path)


def _wants(path: str, content: str) -> object:
    """A new version of the package itself changes its lock file, and no dependency."""
    try:
        data = json.loads(content or "{}") if path.endswith(".json") else None
    except ValueError:
        data = None
    if not isinstance(data, dict):
        return content
    if paths.name(path) == "package.json":
        return {key: data[key] for key in (*KEYS, "workspaces", "pnpm") if data.get(key)}
    return {name: entry for name, entry in (data.get("packages") or data.get("dependencies") or {}).items() if name}


def _root(path: str, manifests: list[str]) -> str:
    """The nearest folder with a lock file, or else the outermost with a package.json."""
    parts = path.split("/")[:-1]
    above = ["/".join(parts[:depth]) for depth in range(len(parts), -1, -1)]
    locked = {posixpath.dirname(one) for one in manifests if paths.name(one) != "package.json"}
    outermost = [place for place in reversed(above) if posixpath.join(place, "package.json") in manifests]
    return next(iter([*(place for place in above if place in locked), *outermost, above[0]]))
