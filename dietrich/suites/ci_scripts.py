"""Finds the repository's own test scripts that a CI workflow calls, each with the folder in which it runs."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from dietrich.git import Files
from dietrich.suites import commands, scripts
from dietrich_adapters.ecosystems import paths, registry
from dietrich_adapters.ecosystems.files import table_at, value_at
from dietrich_adapters.ecosystems.protocol import Command, Ecosystem
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS
from dietrich_adapters.ecosystems.shell_lines import in_folder

SHIPS = re.compile(
    r"(?<![\w-])(?<!migrate )(?<!vendor:)(publish|deploy)(?![\w-]*/|[a-z])"
    r"|--push\b|\b(docker|git|gem|helm) push\b"
    r"|\b(twine upload|semantic-release|goreleaser|gh release (create|upload)|(run|rake) release)\b"
    r"|(^|[;&|\n])\s*(?!gh )\w+ release\b"
    r"|\b(terraform|kubectl) apply\b|\baws s3 sync\b"
)
_LEAVES_THE_CHECKOUT = "|".join(
    [
        r"(?<![\w.-])(curl|wget|(docker|podman)(-compose)?|kubectl|git clone|sudo|apt(-get)?|brew|ssh|scp|rsync)\s",
        *(ecosystem.downloads for ecosystem in ECOSYSTEMS if ecosystem.downloads),
    ]
)
_VARIABLE = r"[A-Z_][A-Z\d_]*=[\w./-]+"
_CALL = re.compile(
    rf"(?P<variables>({_VARIABLE} )*)"
    r"((uv|poetry|pdm|pipenv|pixi|hatch) run (--[\w-]+ )*)?"  # The checkout's environment is active already.
    r"(?P<call>(((ba|z)?sh|python3?|node|ruby|perl|php)( -[a-z]+)* )?(?P<path>[\w./-]+)( [\w./:=,-]+)*)"
    r"""( ("[^"]*"|\$\{\{[^}]*\}\}))*"""  # Such an argument is a title, or a value that only CI has.
)
_CHANGE_OF_FOLDER = re.compile(r"""(?m)^\s*(?:cd|pushd) +["']?([\w./-]+)["']?(?!\S)""")
_STARTS_TESTS = re.compile(r"(?:^|/)(run[_-]?)?tests?\.\w+$")


class Step(NamedTuple):
    line: str
    folder: str
    variables: Mapping[str, object]


class Found(NamedTuple):
    ecosystem: Ecosystem
    folder: str
    """The tests run here. The script may have gone there from the step's folder."""
    command: Command


def find(files: Files, workflows: Mapping[str, str], start: str) -> Iterator[Found]:
    """The commands are written to be started in the folder `start`."""
    seen = set()
    for source, text in workflows.items():
        for step in _steps_of(text):
            if (call := _CALL.fullmatch(step.line)) and (step.folder, step.line) not in seen:
                seen.add((step.folder, step.line))
                if (path := _joined(step.folder, call["path"])) in files.paths:
                    variables = [f"{name}={value}" for name, value in step.variables.items()]
                    plain = "".join(f"{variable} " for variable in variables if re.fullmatch(_VARIABLE, variable))
                    called = Command("test", call["call"], source)
                    yield from _of_script(files, path, called, plain + call["variables"], step.folder, start)


def _of_script(files: Files, path: str, called: Command, variables: str, folder: str, start: str) -> Iterator[Found]:
    """A script that also deploys, downloads or starts containers is never run. Only its test commands are taken."""
    text = scripts.text_of(files, folder, called.line).replace("\\\n", " ")
    is_shell = paths.language(path) in (None, "Shell")
    if not is_shell and not _STARTS_TESTS.search(path):
        return
    whole = text if is_shell else files.text(path)
    may_run = not SHIPS.search(whole) and not re.search(_LEAVES_THE_CHECKOUT, whole)
    entered = (_joined(folder, name) for name in _CHANGE_OF_FOLDER.findall(text))
    place = next((name for name in entered if name in files.paths.folders), folder)
    exported = "".join(f"{variable} " for variable in re.findall(rf"(?m)^export ({_VARIABLE})$", text))
    for ecosystem in ECOSYSTEMS:
        if not may_run:
            for inner in commands.calls(ecosystem, ((called.source, line) for line in text.splitlines())):
                if inner.kind == "test" and not SHIPS.search(inner.line):
                    line = in_folder(variables + exported + inner.line, place, start)
                    yield Found(ecosystem, place, inner._replace(line=line))
        elif _runs_tests(ecosystem, text):
            yield Found(ecosystem, place, called._replace(line=in_folder(variables + called.line, folder, start)))


def _runs_tests(ecosystem: Ecosystem, text: str) -> bool:
    """Tell whether shell text calls one of the ecosystem's runners, or a program such as `runtests.py`."""
    tool = ecosystem.tools.get("test")
    if tool and re.search(rf"(?m)(?<![\w.-])({tool})(?![\w./-]| --version)", text):
        return True
    programs = filter(_STARTS_TESTS.search, re.findall(r"[\w./-]+", text))
    return any(
        paths.language(path) not in (None, "Shell") and registry.of_source(path) is ecosystem for path in programs
    )


def _steps_of(workflow: str) -> list[Step]:
    import yaml

    with suppress(yaml.YAMLError, RecursionError):
        document = yaml.load(workflow, getattr(yaml, "CBaseLoader", yaml.BaseLoader))  # It builds only text.
        return list(_steps(document, "", {}, set()))
    return []


def _steps(node: Any, folder: str, variables: Mapping[str, object], above: set[int]) -> Iterator[Step]:
    """A step takes its folder and variables from its job and its workflow. An alias may lead to a node above it."""
    if isinstance(node, list) and id(node) not in above:
        for item in node:
            yield from _steps(item, folder, variables, above | {id(node)})
    elif isinstance(node, dict) and id(node) not in above:
        named = node.get("working-directory") or value_at(node, "defaults", "run", "working-directory")
        if isinstance(named := named or node.get("working_directory"), str) and not named.startswith(("~", "/")):
            folder = _joined("", re.sub(r"^\$\{\{ *github\.workspace *\}\}", ".", named))
        variables = {**variables, **table_at(node, "env"), **table_at(node, "variables")}
        for key, value in node.items():
            if key in ("run", "script", "command") and not isinstance(value, dict):
                lines = [value] if isinstance(value, str) else [item for item in value if isinstance(item, str)]
                yield from _of_shell("\n".join(lines), folder, variables)
            else:
                yield from _steps(value, folder, variables, above | {id(node)})


def _of_shell(text: str, folder: str, variables: Mapping[str, object]) -> Iterator[Step]:
    for line in re.split(r"\n|&&", text.replace("\\\n", " ")):
        if entered := _CHANGE_OF_FOLDER.match(line):
            folder = _joined(folder, entered[1])
        else:
            yield Step(" ".join(line.split()), folder, variables)


def _joined(folder: str, path: str) -> str:
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined
