"""Reads what tox, nox, hatch, pixi and PDM would run.

Bare, tox and nox run every environment, also for docs and for absent Pythons. The others would install a new one.
"""

import ast
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from dietrich_adapters.ecosystems.files import parse_manifest, table_at, value_at
from dietrich_adapters.ecosystems.protocol import SCRIPT_NAMES, Command
from dietrich_adapters.ecosystems.python import ini

_NEEDED_ONLY_FOR_COVERAGE = re.compile(r" --cov(?:[ =](?!-)\S+)?(?= |$)| --cov-[\w-]+(?:[ =](?!-)\S+)?")
_COVERAGE_RUN = re.compile(r"^(?:python3? -m )?coverage run(?: -(?!m )\S+)*")
_PLAIN_VARIABLE = re.compile(r"(?m)^\s*((?!PYTHONPATH)[A-Z_]+) *= *([\w./-]+)$")


def inner_lines(manifests: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yield the commands inside their test environments, as they would be typed in the user's own environment."""
    for name, variables, lines in _tox_environments(manifests):
        yield from ((name, f"{variables}{_plain(line)}") for line in lines)
    for lines in _nox_sessions(manifests.get("noxfile.py", "")).values():
        yield from (("noxfile.py", _plain(line)) for line in lines)
    for name, task, shared in _test_tasks(manifests):
        settings = shared | table_at(task, "env")
        variables = _prefix("\n".join(f"{key}={value}" for key, value in settings.items()))
        yield from ((name, f"{variables}{_plain(line)}") for line in _lines_of(task))


def one_environment(manifests: Mapping[str, str]) -> Iterator[Command]:
    for name, _, lines in _tox_environments(manifests):
        if lines:
            yield Command("test", "tox -e py", name)
    for session in _nox_sessions(manifests.get("noxfile.py", "")):
        version = """$(python -c 'import sys; print("%d.%d" % sys.version_info[:2])')"""
        yield Command("test", f"nox -s {session} --force-python {version}", "noxfile.py")


def _plain(line: str) -> str:
    line = re.sub(r"\{(?:pos)?args:?([^{}]*)\}", r"\1", line.replace("{toxinidir}", "."))
    line = re.sub(r"^(\{env_?python\}|python3?)( -[bu]+| -[WX] ?\S+)*", "python", line.strip())
    line = _COVERAGE_RUN.sub("python", re.sub(r" -\S*\{\S+", "", line))
    return " ".join(_NEEDED_ONLY_FOR_COVERAGE.sub("", line).split())


def _prefix(variables: str) -> str:
    return "".join(f"{name}={value} " for name, value in _PLAIN_VARIABLE.findall(variables))


def _test_tasks(manifests: Mapping[str, str]) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    """Yield the file, the definition and the shared variables of each test task of hatch, pixi and PDM."""
    tools = table_at(parse_manifest("pyproject.toml", manifests.get("pyproject.toml", "")), "tool")

    def settings_of(tool: str) -> tuple[str, dict[str, Any]]:
        name = f"{tool}.toml"
        if name in manifests:
            return name, parse_manifest(name, manifests[name])
        return "pyproject.toml", table_at(tools, tool)

    pdm = table_at(tools, "pdm", "scripts")
    groups = [("pyproject.toml", pdm, table_at(pdm, "_", "env"))]
    name, hatch = settings_of("hatch")
    for key, environment in table_at(hatch, "envs").items():
        variables = table_at(hatch, "envs", "default", "env-vars") | table_at(environment, "env-vars")
        is_built_in = key == "hatch-test"  # `hatch test` runs pytest there, with no script.
        groups.append((name, {"test": "pytest"} if is_built_in else table_at(environment, "scripts"), variables))
    name, pixi = settings_of("pixi")
    for feature in [pixi, *table_at(pixi, "feature").values()]:
        variables = table_at(pixi, "activation", "env") | table_at(feature, "activation", "env")
        groups.append((name, table_at(feature, "tasks"), variables))
    for name, tasks, variables in groups:
        yield from ((name, tasks[key], variables) for key in SCRIPT_NAMES["test"] if key in tasks)


def _lines_of(task: Any) -> list[str]:
    """A list holds lines if it is the task itself, and words if it is the task's `cmd`."""
    command = value_at(task, "cmd") or value_at(task, "shell") or task
    if isinstance(command, list):
        words = list(map(str, command))
        return words if command is task else [" ".join(words)]
    return command.splitlines() if isinstance(command, str) else []


def _tox_environments(manifests: Mapping[str, str]) -> Iterator[tuple[str, str, list[str]]]:
    """Yield the file, the variables and the commands of the environment on which all others are based."""
    testenv = ini.section(manifests.get("tox.ini", ""), "testenv")
    if "commands" in testenv:
        variables = testenv.get("setenv", testenv.get("set_env", ""))
        yield "tox.ini", _prefix(variables), testenv["commands"].replace("\\\n", " ").strip().splitlines()
    for name in ("tox.toml", "pyproject.toml"):
        with suppress(LookupError, TypeError):
            data = parse_manifest(name, manifests[name])
            commands = (data if name == "tox.toml" else data["tool"]["tox"])["env_run_base"]["commands"]
            yield name, "", [shlex.join(word for word in words if isinstance(word, str)) for words in commands]


def _nox_sessions(noxfile: str) -> dict[str, list[str]]:
    """Return the commands of each session that is named for tests, without the arguments that it computes."""
    try:
        definitions = ast.parse(noxfile).body
    except (SyntaxError, ValueError):
        return {}
    sessions = {}
    for session in definitions:
        if isinstance(session, ast.FunctionDef) and re.fullmatch(r"(unit_?|py)?tests?|unit", session.name):
            calls = [node for node in ast.walk(session) if isinstance(node, ast.Call)]
            runs = [call.args for call in calls if isinstance(call.func, ast.Attribute) and call.func.attr == "run"]
            words = [[str(node.value) for node in arguments if isinstance(node, ast.Constant)] for arguments in runs]
            sessions[session.name] = list(map(shlex.join, words))
    return sessions
