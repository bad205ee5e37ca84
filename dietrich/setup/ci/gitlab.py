"""Plans a job for GitLab from the project's own test job, and adds it to the project's pipeline."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich.setup.ci import scripts, toolchains, yaml_text
from dietrich.setup.ci.gitlab_pipeline import MAIN_FILE, Pipeline
from dietrich.setup.ci.yaml_text import mapping, sequence
from dietrich.suites.survey import Survey

PLAIN_IMAGE = "buildpack-deps:stable"


@dataclass(frozen=True)
class Job:
    settings: dict[str, Any]
    """The job's own keys: `stage`, `image`, `variables`, and perhaps `services` and `tags`."""
    commands: list[str]
    """They set up the toolchains and install the project's packages."""
    in_merge_requests: bool
    """The project has merge request pipelines. If not, a job in one would make GitLab ignore the branch's pipeline."""
    is_whole_pipeline: bool
    """The project has no CI file yet."""
    notes: list[str]


def plan(survey: Survey) -> Job:
    pipeline = Pipeline.read(survey.tree)
    if "dietrich" in pipeline.content:
        raise UsageError("The pipeline has a job `dietrich` already.", "Edit it, or remove it and run this again.")
    notes = list(pipeline.notes)
    name, job = pipeline.test_job()
    if name:
        notes.append(f"The set-up follows the job `{name}`.")
    commands = _before_the_tests(job)
    needs = toolchains.needs(survey, lambda folder: scripts.lines_in(folder, "\n".join(commands)))
    if any(re.search(r"\bcd ", command) for command in commands):
        commands.append('cd "$CHECKOUT"')
    own_image = next((need.setup.image for need in needs if need.setup.image), PLAIN_IMAGE)
    image = job.get("image") if name and job.get("image") else own_image
    lacking = [need for need in needs if _name_of(need.setup.image) != _name_of(image)]
    commands += dict.fromkeys(line for need in lacking for line in toolchains.install_missing(need.setup))
    for folder, setup in needs:
        if folder and setup.installs:
            commands += [f"cd {shlex.quote(f'./{folder}')}", *setup.installs, 'cd "$CHECKOUT"']
        else:
            commands += setup.installs
    variables = mapping(job.get("variables")) | {"GIT_DEPTH": "0", "GIT_STRATEGY": "clone"}
    if ".gitmodules" in survey.tree.paths:
        variables.setdefault("GIT_SUBMODULE_STRATEGY", "recursive")
    settings = {"stage": pipeline.stage_for(job), "image": image, "variables": variables}
    settings |= {key: job[key] for key in ("services", "tags") if job.get(key)}
    if is_new := not (survey.tree.repo.root / MAIN_FILE).exists():
        notes.append(f"If the project uses Auto DevOps, a {MAIN_FILE} replaces that. Include its template there.")
    if not (in_merge_requests := is_new or pipeline.has_merge_request_pipelines):
        notes.append("The project has branch pipelines, so the job runs in those.")
    return Job(settings, commands, in_merge_requests, is_new, notes)


def _name_of(image: object) -> str:
    return str(mapping(image).get("name", image)).rpartition("/")[2].partition(":")[0]


def _before_the_tests(job: dict[str, Any]) -> list[str]:
    script = "\n".join(map(str, job.get("script", [])))
    commands = scripts.commands(script)
    if not scripts.runs_tests(script):  # Only the job's name shows that it tests, so its last command must do that.
        commands = commands[:-1]
    return scripts.set_up_in("\n".join([*map(str, job.get("before_script", [])), *commands]))


def add_include(root: Path, path: str) -> str:
    """Edit the project's CI file only if nothing else changes by it. Return a note for the user."""
    file = root / MAIN_FILE
    old = file.read_bytes()
    before = yaml_text.load(text.decode(old))
    entries = sequence(mapping(before).get("include"))
    if path in str(entries):
        return f"{MAIN_FILE} includes {path} already."
    new = _with_include(old, f"local: {path}".encode())
    if before is None or yaml_text.load(text.decode(new)) != before | {"include": [{"local": path}, *entries]}:
        return f"Add `- local: {path}` to `include:` in {MAIN_FILE}. Until then the job does not run."
    file.write_bytes(new)
    return f"Added {path} to `include:` in {MAIN_FILE}."


def _with_include(old: bytes, entry: bytes) -> bytes:
    """Only insert text, so that the file keeps its comments and its layout."""
    newline = b"\r\n" if b"\r\n" in old else b"\n"
    key = rb"(?m)^(?:\xef\xbb\xbf)?include:"
    if found := re.search(key + rb"[^\n]*\n(?:[ \t\r]*(?:#[^\n]*)?\n)*( *)(?=- )", old):
        added = b"- " + entry + newline + found[1]
    elif found := re.search(key + rb" *\[", old):
        added = b"{" + entry + b"}, "
    elif found := re.search(key + rb"(?= +\S)", old):
        added = newline + b"  - " + entry + newline + b"  -"
    elif found := re.search(key, old):
        added = newline + b"  - " + entry
    else:
        return old.removesuffix(newline) + newline * 2 + b"include:" + newline + b"  - " + entry + newline
    return old[: found.end()] + added + old[found.end() :]
