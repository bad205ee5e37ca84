"""Finds the jobs that run the tests in a repository's workflows, and takes from them what comes before the tests."""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dietrich.base import text
from dietrich.git import Files
from dietrich.setup.ci import expressions, scripts, yaml_text
from dietrich.setup.ci.yaml_text import mapping, sequence
from dietrich_adapters.ecosystems.files import table_at

Step = dict[str, Any]

_WORKFLOW = re.compile(r"\.(github|gitea|forgejo)/workflows/(?!dietrich[.-])[^/]+\.ya?ml")
_OTHER_SYSTEM = re.compile(r"(?i)windows|macos")
_NO_SET_UP = re.compile(
    r"(?i)checkout|actions/cache|-cache@|artifact|codecov|coveralls|lint|pre-commit|harden-runner"
    r"|deploy|publish|(?<!@)release(?!-down)|pages|push|commit|login|credentials|/auth@"
)
_TEST_STEP = re.compile(r"(?i)(run )?(the |unit )?test(s|ing)?\b(?! (dep|set|env|data|prep))")
_STEP_KEYS = ("name", "id", "if", "continue-on-error", "uses", "with", "working-directory", "shell", "env", "run")
_UNUSUAL = re.compile(r"(?i)windows|macos|pypy|graal|nightly|beta|dev\b|\dt\b|\barm")


@dataclass(frozen=True)
class Job:
    settings: dict[str, Any]
    """The job's own keys: `runs-on`, and perhaps `container`, `services`, `env` and `strategy`."""
    checkout: dict[str, Any]
    """Further inputs for actions/checkout."""
    steps: list[Step]
    """They set up the toolchains and install the project's packages."""
    test_env: dict[str, Any]
    """The variables of the step that runs the tests."""
    matrix: dict[str, Any]
    """One value for each key of its matrix that an expression still needs."""
    notes: list[str]


@dataclass(frozen=True)
class _Found:
    path: str
    name: str
    workflow: dict[str, Any]
    job: dict[str, Any]
    """With the values of one row of its matrix filled in."""
    row: dict[str, Any]
    steps: list[Step]
    """Up to the first that runs tests, which is the last here."""

    @property
    def is_side_job(self) -> bool:
        events = str(self.workflow.get("on"))
        runs_on_changes = re.search("pull_request|push|workflow_call|merge_group", events)
        return bool(scripts.SIDE_JOB.search(f"{self.path} {self.name}")) or not runs_on_changes

    @property
    def suite(self) -> object:
        last = self.steps[-1]
        return last.get("working-directory"), scripts.callers(last["run"], "test")[:1]


def find(files: Files, forge: str) -> tuple[list[Job], list[str]]:
    """Return the best job for each suite, and a note on each workflow that cannot be read."""
    notes = []
    found: list[_Found] = []
    for path, content in files.texts(list(filter(_WORKFLOW.fullmatch, files.paths))).items():
        if (workflow := yaml_text.load(content)) is None:
            notes.append(f"{path} is no valid workflow, so nothing was taken from it.")
        else:
            found += _test_jobs(path, workflow)
    found.sort(key=lambda job: (job.path.startswith(".github") != (forge == "github"), "test" not in job.name))
    chosen: list[_Found] = []
    main_jobs = [job for job in found if not job.is_side_job]
    for job in main_jobs or found[:1]:
        is_rival = chosen and (job.job.get("container") or not scripts.callers(job.steps[-1]["run"], "test"))
        if not is_rival and job.suite not in [other.suite for other in chosen]:
            chosen.append(job)
    return list(map(_set_up, chosen)), notes


def names_of_checks(files: Files) -> list[str]:
    """Return the names of the workflows that a push or a pull request starts. One without a name goes by its path."""
    names = []
    for path, content in files.texts(list(filter(_WORKFLOW.fullmatch, files.paths))).items():
        workflow = yaml_text.load(content) or {}
        if re.search("pull_request|push", str(workflow.get("on"))):
            names.append(str(workflow.get("name") or path))
    return names


def _test_jobs(path: str, workflow: dict[str, Any]) -> Iterator[_Found]:
    for name, written in mapping(workflow.get("jobs")).items():
        row = _best_row(mapping(written))
        known = {f"matrix.{key}": value for key, value in row.items()} | _inputs(workflow)
        job = mapping(expressions.filled(written, known))
        defaults = table_at(workflow, "defaults", "run") | table_at(job, "defaults", "run")
        steps = [defaults | step if "run" in step else step for step in map(mapping, sequence(job.get("steps")))]
        steps = [step for step in steps if step.get("if") is not False]
        runs = {number: step["run"] for number, step in enumerate(steps) if isinstance(step.get("run"), str)}
        by_command = [number for number, script in runs.items() if scripts.runs_tests(script)]
        by_name = [number for number in runs if _TEST_STEP.match(str(steps[number].get("name")))]
        is_moved = any("checkout@" in str(step.get("uses")) and "path" in mapping(step.get("with")) for step in steps)
        is_unfit = is_moved or _OTHER_SYSTEM.search(str(job.get("runs-on"))) or scripts.ships(str(name), job)
        if (tests := by_command or by_name) and not is_unfit:
            yield _Found(path, str(name), workflow, job, row, steps[: tests[0] + 1])


def _inputs(workflow: dict[str, Any]) -> dict[str, Any]:
    declared = table_at(workflow, "on", "workflow_call", "inputs")
    return {f"inputs.{name}": spec["default"] for name, spec in declared.items() if "default" in mapping(spec)}


def _before_the_tests(found: _Found) -> list[Step]:
    """A job that tests what another has built unpacks that, and may delete the source. Only its actions are of use."""
    *before, test = found.steps
    if scripts.runs_tests(test["run"]):
        before.append(test | {"name": None, "id": None})
    has_download = any("download-artifact" in str(step.get("uses")) for step in before)
    steps = []
    for step in before:
        may_prepare = isinstance(step.get("run"), str) and not _TEST_STEP.match(str(step.get("name")))
        if isinstance(step.get("uses"), str) and step["uses"] and not _NO_SET_UP.search(step["uses"]):
            steps.append(step)
        elif may_prepare and not has_download and (commands := scripts.set_up_in(step["run"])):
            steps.append(step | {"run": "\n".join(commands)})
    return steps


def _set_up(found: _Found) -> Job:
    left_out: list[str] = []
    steps: list[Step] = []
    known = [f"matrix.{key}" for key in found.row]
    for step in _before_the_tests(found):
        condition = "${{ " + str(step.get("if", "")).strip().removeprefix("${{") + " }}"
        if "cache-hit" in condition:  # This job has no cache.
            step = step | {"if": None}
            condition = ""
        if expressions.is_available([condition, step.get("run"), step.get("uses"), _needed_inputs(step)], known):
            kept = {key: expressions.only_available(step.get(key), known, left_out) for key in _STEP_KEYS}
            usable = {key: value for key, value in kept.items() if value and expressions.is_available(value, known)}
            steps.append(usable)
            known += [f"steps.{name}" for name in sequence(step.get("id"))]
        else:
            left_out.append(f"the step `{text.one_line(str(step.get('name') or step.get('uses') or step['run']), 60)}`")
    settings = {key: found.job.get(key) for key in ("runs-on", "container")}
    settings["services"] = mapping(found.job.get("services"))
    settings["env"] = mapping(found.workflow.get("env")) | mapping(found.job.get("env"))
    if "${{" in str(settings["runs-on"]):
        del settings["runs-on"]
    settings = {key: value for key, value in expressions.only_available(settings, known, left_out).items() if value}
    inputs = next((mapping(step.get("with")) for step in found.steps if "checkout@" in str(step.get("uses"))), {})
    checkout = {str(key): value for key, value in inputs.items() if key in ("submodules", "lfs")}
    test_env = expressions.only_available(mapping(found.steps[-1].get("env")), known, left_out)
    used = re.findall(r"\bmatrix\.([\w-]+)", json.dumps([settings, steps, test_env]))
    matrix = {key: value for key, value in found.row.items() if key in used}
    notes = [f"The set-up follows the job `{found.name}` of {found.path}."]
    if left_out:
        names = ", ".join(dict.fromkeys(left_out))
        notes.append(f"These need a secret or another job's output, and were left out: {names}.")
    return Job(settings, checkout, steps, test_env, matrix, notes)


def _needed_inputs(step: Step) -> list[object]:
    """An action that installs something takes a token only to avoid rate limits. Any other input is needed."""
    installs = re.search(r"(?i)setup|install|toolchain|^\./", str(step.get("uses")))
    return [value for key, value in mapping(step.get("with")).items() if not (installs and "token" in str(key).lower())]


def _best_row(job: dict[str, Any]) -> dict[str, Any]:
    """Choose one row of the job's matrix. A key whose values another job computes is left out."""
    matrix = table_at(job, "strategy", "matrix")
    has_preview = "allow-prereleases" in str(job)
    axes = {key: values for key, values in matrix.items() if key not in ("include", "exclude")}
    row = {key: _best(values, has_preview) for key, values in axes.items() if values and isinstance(values, list)}
    additions = list(map(mapping, sequence(matrix.get("include"))))
    if additions and not axes:
        fitting = [_best(additions, has_preview)]
    else:
        fitting = [entry for entry in additions if all(row.get(key) == entry[key] for key in entry.keys() & axes)]
    for addition in fitting:
        row = addition | row
    return {key: "" for entry in additions for key in entry if key not in axes} | row


def _best(values: list[Any], has_preview: bool) -> Any:
    """Prefer Linux and the newest version. Where previews are allowed, the newest is likely to be one."""

    def version(value: object) -> list[int]:
        words = list(map(str, mapping(value).values() or [value]))
        if "stable" in words:
            return [sys.maxsize]
        in_name = re.findall(r"(?:[a-z ])(\d[\d.]*)", value) if isinstance(value, str) else []
        found = next(filter(re.compile(r"\d[\d.x]*").fullmatch, [*words, *in_name]), "")
        return [int(part) for part in re.findall(r"\d+", found)]

    usual = [value for value in values if not _UNUSUAL.search(str(value))] or values
    older = [value for value in usual if version(value) < max(map(version, usual))]
    return max(older if has_preview and older else usual, key=version)
