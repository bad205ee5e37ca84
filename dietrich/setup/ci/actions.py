"""Plans a job for GitHub Actions, Gitea or Forgejo: the set-up of the project's own test jobs, and what that lacks."""

import posixpath
from collections.abc import Iterator
from typing import Any

from dietrich.git import Files
from dietrich.setup.ci import actions_jobs, scripts, toolchains
from dietrich.setup.ci.actions_jobs import Job, Step
from dietrich.setup.ci.yaml_text import mapping
from dietrich.suites.survey import Survey


def plan(survey: Survey, forge: str) -> Job:
    jobs, notes = actions_jobs.find(survey.tree, forge)
    settings: dict[str, Any] = {"runs-on": "ubuntu-latest"}
    checkout: dict[str, Any] = {"submodules": "recursive"} if ".gitmodules" in survey.tree.paths else {}
    test_env: dict[str, Any] = {}
    for job in reversed(jobs):  # Where they differ, the first wins.
        for key, value in job.settings.items():
            settings[key] = settings.get(key, {}) | value if key in ("services", "env") else value
        checkout |= job.checkout
        test_env |= job.test_env
    copied = _steps_of(jobs)
    needs = toolchains.needs(survey, lambda folder: _done_in(folder, copied, survey.tree))
    steps = [*_toolchain_steps(needs, _done_in(None, copied, survey.tree)), *copied, *_install_steps(needs)]
    if matrix := {key: value for job in reversed(jobs) for key, value in job.matrix.items()}:
        settings["strategy"] = {"matrix": {key: [value] for key, value in matrix.items()}}
    notes += [note for job in jobs for note in job.notes]
    return Job(settings, checkout, steps, test_env, matrix, notes)


def _steps_of(jobs: list[Job]) -> list[Step]:
    """Join the jobs' steps. A later job does not repeat an action or a command of an earlier one."""
    steps: list[Step] = []
    for job in jobs:
        earlier = list(map(_identity, steps))
        steps += [step for step in job.steps if _identity(step) not in earlier]
    return steps


def _identity(step: Step) -> object:
    return step.get("id") or str(step.get("uses", "")).partition("@")[0] or (step["run"], step.get("working-directory"))


def _done_in(folder: str | None, steps: list[Step], files: Files) -> str:
    """Return the text of the steps that work in a folder, or of all. An action of the repository's own is read too."""
    texts = []
    for step in steps:
        uses = str(step.get("uses", ""))
        inputs = [f"{key}: {value}" for key, value in mapping(step.get("with")).items()]
        own = [files.text(posixpath.normpath(f"{uses}/action.{end}")) for end in ("yml", "yaml") if uses[:2] == "./"]
        text = "\n".join([uses, str(step.get("run", "")), *inputs, *own])
        if folder is None:
            texts.append(text)
        else:
            texts.append(scripts.lines_in(folder, text, step.get("working-directory", "")))
    return "\n".join(texts)


def _toolchain_steps(needs: list[toolchains.Need], done: str) -> Iterator[Step]:
    for action in filter(None, (need.setup.action for need in needs)):
        if f"{action.uses.partition('@')[0]}@" not in done:
            done += f"\n{action.uses}"
            yield {"uses": action.uses, "with": dict(action.inputs)}
    lines = [line for need in needs if not need.setup.action for line in toolchains.install_missing(need.setup)]
    if lines:
        yield {"name": "Install the build tools", "run": "\n".join(dict.fromkeys(lines))}


def _install_steps(needs: list[toolchains.Need]) -> Iterator[Step]:
    for folder, setup in needs:
        if setup.installs:
            place = {"working-directory": folder} if folder else {}
            name = f"Install the packages of {folder or 'the project'}"
            yield {"name": name, **place, "run": "\n".join(setup.installs)}
