"""Chooses the Node of a CI job, and the commands that install a project's packages there."""

import re

from dietrich_adapters.ecosystems.ci import Action, CiFolder, CiSetup
from dietrich_adapters.ecosystems.files import parse_manifest

USUAL_VERSION = 22
_INSTALLS = (
    r"(?m)\b((npm|pnpm|bun) (ci|i|install|clean-install)|yarn( install|(?= --| *$)))(?![\w-])(?!.* (-g|--global)\b)"
)
_PNPM_BY_LOCK_FILE = {"5": "7", "6": "8"}


def setup(folder: CiFolder) -> CiSetup:
    package = parse_manifest("package.json", folder.text("package.json"))
    version = folder.pinned_version("node(?:js)?", ".nvmrc", ".node-version") or _supported(package.get("engines"))
    installs = _installs(folder, str(package.get("packageManager", ""))) if "package.json" in folder.files else []
    return CiSetup(
        Action("actions/setup-node@v4", {"node-version": version}),
        f"node:{version}",
        {"npm": "nodejs npm"},
        folder.unless_done(_INSTALLS, *installs),
        covers_subfolders="workspaces" in package or "packages:" in folder.text("pnpm-workspace.yaml"),
    )


def _supported(engines: object) -> str:
    """Return the usual version if the range may allow it, and otherwise the nearest that the range names."""
    wanted = str(engines.get("node", "")) if isinstance(engines, dict) else ""
    majors = [int(major) for major in re.findall(r"(?<![\d.<])(?<!< )\d+", wanted)]
    if not majors or (">" in wanted and "<" not in wanted and min(majors) <= USUAL_VERSION):
        return str(USUAL_VERSION)
    return str(min(majors, key=lambda major: abs(major - USUAL_VERSION)))


def _installs(folder: CiFolder, declared: str) -> list[str]:
    pinned = re.match(r"(pnpm|yarn)@(\d[\w.-]*)", declared)
    manager = pinned[1] if pinned else ""
    if manager == "pnpm" or "pnpm-lock.yaml" in folder.files or "pnpm-workspace.yaml" in folder.files:
        written_by = re.match(r"lockfileVersion: '?(\d+)", folder.text("pnpm-lock.yaml"))
        version = pinned[2] if pinned else _PNPM_BY_LOCK_FILE.get(written_by[1] if written_by else "", "10")
        return [f"command -v pnpm || npm install --global pnpm@{version}", "pnpm install"]
    if (manager == "yarn" and "yarn@1." not in declared) or "__metadata:" in folder.text("yarn.lock"):
        return ["command -v corepack || npm install --global --force corepack", "corepack enable", "yarn install"]
    if "yarn.lock" in folder.files:
        return ["command -v yarn || npm install --global yarn", "yarn install --frozen-lockfile"]
    if "bun.lock" in folder.files or "bun.lockb" in folder.files:
        return ["command -v bun || npm install --global bun", "bun install --frozen-lockfile"]
    if "package-lock.json" in folder.files or "npm-shrinkwrap.json" in folder.files:
        return ["npm ci"]
    return ["npm install --no-package-lock"]
