"""The commands that tell whether a Node project's lock file fits, and whether its package builds."""

from dietrich_adapters.ecosystems.manifests import ManifestCheck

_DEPENDENCIES = (
    "dependencies devDependencies optionalDependencies peerDependencies overrides resolutions workspaces pnpm "
    "patchedDependencies catalog catalogs"
)
_LOCKED = {"package.json": _DEPENDENCIES}
_BUILT = {"package.json": f"{_DEPENDENCIES} type main module exports imports scripts.*build*"}
# `npm ci --dry-run` would ask the registry about a new package, and some versions of it empty node_modules.
_NPM = ("npm ls --package-lock-only",)

ALL = (
    ManifestCheck("package-lock.json", _LOCKED, _NPM, update="npm install --package-lock-only"),
    ManifestCheck("npm-shrinkwrap.json", _LOCKED, _NPM, update="npm install --package-lock-only"),
    ManifestCheck(
        "pnpm-lock.yaml",
        _LOCKED | {"pnpm-workspace.yaml": ""},
        ("pnpm install --frozen-lockfile --lockfile-only --offline --ignore-scripts",),
        update="pnpm install --lockfile-only",
        lacks="ERR_PNPM_NO_OFFLINE|Network access disabled",
    ),
    *(
        ManifestCheck(
            name,
            _LOCKED,
            ("bun install --frozen-lockfile --dry-run --offline --ignore-scripts",),
            update="bun install --lockfile-only",
            lacks="failed to resolve",
        )
        for name in ("bun.lock", "bun.lockb")
    ),
    ManifestCheck("yarn.lock", _LOCKED),
    ManifestCheck("deno.lock", _LOCKED | {"deno.json": "imports workspace", "deno.jsonc": ""}),
    ManifestCheck("package.json", _BUILT, ("npm run build",), only_with="scripts.build"),
)
