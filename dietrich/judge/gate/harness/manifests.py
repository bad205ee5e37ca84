"""Manifests hold both dependencies and test settings. Each function gives `source` with the settings of `harness`."""

import configparser
import io
import json
import re
from collections.abc import Callable
from typing import Any

from dietrich.workspace.commands import parse

PYPROJECT = (
    "tool.pytest tool.tox tool.nox tool.coverage tool.hatch.envs tool.poe tool.pdm.scripts tool.taskipy "
    "tool.pixi.tasks project.entry-points.pytest11"
)
PACKAGE = "scripts jest mocha vitest ava tap c8 nyc babel config wireit workspaces"
CARGO = (
    "test bench bin lib.test lib.doctest lib.harness package.autotests package.autolib package.autobins "
    "features.default profile.test profile.dev workspace.members workspace.default-members workspace.exclude"
)


def _tables(name: str, keys: str) -> Callable[[str, str], str]:
    def blend(source: str, harness: str) -> str:
        ours = parse(name, source)
        theirs = parse(name, harness)
        differing = [path for key in keys.split() if _at(ours, path := key.split(".")) != _at(theirs, path)]
        if not harness:  # a new package brings its own settings, but for those that would govern the old tests
            differing = [path for path in differing if path[:2] == ["tool", "pytest"] or path[0] in ("jest", "mocha")]
        if not differing or not ours:
            return source
        for *parents, last in differing:
            table = ours
            for parent in parents:
                table[parent] = table[parent] if isinstance(table.get(parent), dict) else {}
                table = table[parent]
            table.pop(last, None)
            table |= {last: value} if (value := _at(theirs, [*parents, last])) is not None else {}
        if name.endswith(".json"):
            return json.dumps(ours, indent=2)
        import tomlkit

        return tomlkit.dumps(ours)

    return blend


def _at(table: Any, path: list[str]) -> Any:
    for key in path:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def _ini(is_harness: Callable[[str, str], bool]) -> Callable[[str, str], str]:
    def blend(source: str, harness: str) -> str:
        try:
            ours = _options(source)
            theirs = _options(harness)
        except configparser.Error:
            return harness
        wanted = {key: value for key, value in ours.items() if not is_harness(*key)}
        wanted |= {key: value for key, value in theirs.items() if is_harness(*key)}
        if wanted == ours:
            return source
        blended = configparser.RawConfigParser()
        out = io.StringIO()
        for (section, option), value in wanted.items():
            blended.read_dict({section: {option: value}})
        blended.write(out)
        return out.getvalue()

    return blend


def _options(content: str) -> dict[tuple[str, str], str]:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(content)
    return {(section, option): value for section in parser.sections() for option, value in parser.items(section)}


def _pom(source: str, harness: str) -> str:
    for pattern, end in (
        (r"(?s)<(build|profiles|modules)>.*?</\1>", "</project>"),
        (r"(?i)<([\w.]*(?:skip|test|surefire|groups)[\w.]*)(?<!version)>[^<]*</\1>", "</properties>"),
    ):
        ours, theirs = ([found[0] for found in re.finditer(pattern, side)] for side in (source, harness))
        if ours != theirs and harness:
            source = re.sub(pattern, "", source).replace(end, "".join(theirs) + end, 1)
    return source


def _gradle(source: str, harness: str) -> str:
    """A build script is a program, so all of it counts but the dependencies."""
    block = re.compile(r"(?ms)^dependencies \{.*?^\}")
    if not harness or block.sub("", source) == block.sub("", harness):
        return source
    return "\n".join([block.sub("", harness), *block.findall(source)])


BLENDERS: dict[str, Callable[[str, str], str]] = {
    "pyproject.toml": _tables(".toml", PYPROJECT),
    "package.json": _tables(".json", PACKAGE),
    "Cargo.toml": _tables(".toml", CARGO),
    "setup.cfg": _ini(lambda section, _: bool(re.match(r"tool:pytest|coverage:|tox:|testenv|aliases|nose", section))),
    "tox.ini": _ini(lambda _, option: option != "deps"),
    "pom.xml": _pom,
    "build.gradle": _gradle,
    "build.gradle.kts": _gradle,
}
