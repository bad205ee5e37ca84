"""Finds the test, lint and type-check commands among the scripts of a package.json."""

import re
import shlex
from collections.abc import Collection, Iterator, Mapping

from dietrich_adapters.ecosystems.files import parse_manifest, table_at
from dietrich_adapters.ecosystems.protocol import SCRIPT_NAMES, Command

_SOURCE = "package.json"
_PARTS_OF_THE_TESTS = ("test:unit", "test:ci", "test:run", "test:node", "test-unit", "test-only", "tests-only", "unit")
_RUNS_NO_TEST = re.compile(r"(echo|exit|true|eslint|standard|xo|prettier|biome|jshint|tsc|\w+ run lint\S*)(?!\S).*")
_NODE_WATCHES = re.compile(r"(\b(?:node|tsx)(?: -\S+)*?) --watch(?!\S)")


def read(package: str) -> dict[str, str]:
    scripts = table_at(parse_manifest(_SOURCE, package), "scripts")
    return {name: str(line) for name, line in scripts.items()}


def commands(files: Collection[str], manifests: Mapping[str, str]) -> list[Command]:
    """The packages of a workspace may import what its install scripts have built from the others."""
    package = manifests.get(_SOURCE, "")
    found = list(_declared(files, package))
    members = [read(text) for path, text in manifests.items() if path.endswith(f"/{_SOURCE}")]
    if "pnpm-workspace.yaml" in files:
        of_members = Command("test", "pnpm -r test", "pnpm-workspace.yaml")
        prepare = "pnpm -r run prepare"
    elif parse_manifest(_SOURCE, package).get("workspaces"):
        of_members = Command("test", "npm test --workspaces --if-present", _SOURCE)
        prepare = "npm run prepare --workspaces --if-present"
    else:
        return found
    if any(_runs_tests(member.get("test", "")) for member in members):  # Otherwise it passes, and runs nothing.
        found.append(of_members)
    builds = [prepare] if any("prepare" in member for member in members) else []
    if "postinstall" in read(package):
        builds.append("npm run postinstall")
    if builds and (first := next((command for command in found if command.kind == "test"), None)):
        found.insert(found.index(first) + 1, first._replace(line=" && ".join([*builds, first.line])))
    return found


def _declared(files: Collection[str], package: str) -> Iterator[Command]:
    scripts = read(package)
    own_tool = _package_manager(files)
    for tool in (own_tool, "npm"):
        yield from (Command("test", line, _SOURCE, is_fallback=tool != own_tool) for line in _test_lines(tool, scripts))
        for kind in ("lint", "types"):
            if name := next((usual for usual in SCRIPT_NAMES[kind] if usual in scripts), None):
                yield Command(kind, f"{tool} run {name}", _SOURCE)


def uses_bun(files: Collection[str]) -> bool:
    return "bun.lock" in files or "bun.lockb" in files


def _package_manager(files: Collection[str]) -> str:
    if "pnpm-lock.yaml" in files or "pnpm-workspace.yaml" in files:
        return "pnpm"
    if "yarn.lock" in files:
        return "yarn"
    return "bun" if uses_bun(files) else "npm"


def _test_lines(tool: str, scripts: dict[str, str]) -> Iterator[str]:
    names = [name for name in ("test", "tests", *_PARTS_OF_THE_TESTS) if _runs_tests(scripts.get(name, ""))]
    if not names:
        return
    # `bun test` is bun's own runner, and not the script of that name.
    lines = [f"{tool} test" if name == "test" and tool != "bun" else f"{tool} run {name}" for name in names]
    # Node reads this option before it loads any of Dietrich's code, so the script has to be run without it.
    if (once := _NODE_WATCHES.sub(r"\1", scripts[names[0]])) != scripts[names[0]]:
        lines[0] = f"npx -c {shlex.quote(once)}"
    yield lines[0]
    if "build" in scripts:  # The tests may import what it writes.
        yield f"{tool} run build && {lines[0]}"
    if names[0] == "test" and scripts.keys() & {"pretest", "posttest"}:  # These often lint, or need the network.
        yield "npm test --ignore-scripts"
    yield from lines[1:]


def _runs_tests(script: str) -> bool:
    steps = re.split(r"&&|\|\||;", re.sub(r"\"[^\"]*\"|'[^']*'", "''", script))
    return any(step.strip() and not _RUNS_NO_TEST.fullmatch(step.strip()) for step in steps)
