"""Tells Python's tests from its source: doctests and test settings."""

import ast
import configparser
import io
import re
import warnings
from collections.abc import Callable

from dietrich_adapters.ecosystems import manifests
from dietrich_adapters.ecosystems.code.syntax import Source, ancestors, field, is_a, parts
from dietrich_adapters.ecosystems.python import ini

_PYPROJECT_SETTINGS = (
    "tool.pytest tool.tox tool.nox tool.coverage tool.hatch.envs tool.poe tool.pdm.scripts tool.taskipy "
    "tool.pixi.tasks project.entry-points.pytest11"
)
_SETUP_CFG_SECTIONS = re.compile(r"tool:pytest|coverage:|tox:|testenv|aliases|nose")
_DOCSTRING = "string|concatenated_string|parenthesized_expression"


def parse(content: bytes) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(content)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def with_doctests_of(source: Source, tests: Source) -> bytes:
    """Return `source`, with each docstring of `tests` whose examples differ."""
    theirs = {name: tests.content[place] for name, place in _docstrings(tests).items()}
    content = source.content
    for name, place in sorted(_docstrings(source).items(), key=lambda item: -item[1].start):
        examples = theirs.get(name, b"").partition(b">>>")[2]
        if examples and examples != content[place].partition(b">>>")[2]:
            content = content[: place.start] + theirs[name] + content[place.stop :]
    return content


def _docstrings(source: Source) -> dict[tuple[str, ...], slice]:
    """Return the place of each docstring, by the names of the function and the classes around it."""
    found = {}
    for owner in source.find("module|class_definition|function_definition"):
        statements = parts(field(owner, "body") or owner)
        if statements and is_a(statements[0], "expression_statement") and is_a(statements[0].child(0), _DOCSTRING):
            names = [source.text(field(node, "name")) for node in (owner, *ancestors(owner))]
            found[tuple(filter(None, names))] = slice(*statements[0].byte_range)
    return found


def with_settings_of(name: str, source: bytes, tests: bytes) -> bytes:
    if name == "pyproject.toml":  # A new package brings its own settings, but pytest's would govern the old tests.
        return manifests.with_settings_of(name, source, tests, _PYPROJECT_SETTINGS if tests else "tool.pytest")
    if name == "tox.ini":
        return _with_options_of(source, tests, lambda _, option: option != "deps")
    return _with_options_of(source, tests, lambda section, _: bool(_SETUP_CFG_SECTIONS.match(section)))


def _with_options_of(source: bytes, tests: bytes, is_for_tests: Callable[[str, str], bool]) -> bytes:
    ours = _options(source)
    theirs = _options(tests)
    if ours is None or theirs is None:
        return tests
    wanted = {key: value for key, value in ours.items() if not is_for_tests(*key)}
    wanted |= {key: value for key, value in theirs.items() if is_for_tests(*key)}
    if wanted == ours:
        return source
    parser = configparser.RawConfigParser()
    for (section, option), value in wanted.items():
        parser.read_dict({section: {option: value}})
    parser.write(written := io.StringIO())
    return written.getvalue().encode(errors="surrogateescape")


def _options(content: bytes) -> dict[tuple[str, str], str] | None:
    if (sections := ini.read(content.decode("utf-8-sig", errors="surrogateescape"))) is None:
        return None
    return {(name, option): value for name, options in sections.items() for option, value in options.items()}
