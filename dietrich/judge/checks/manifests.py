"""Where a manifest has changed, does its lock file still fit, and does the package still build?"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.change.evidence import Evidence
from dietrich.judge.checks.lint import linters
from dietrich.judge.checks.suite.runs import Suites
from dietrich.model.result import Result
from dietrich.model.verdict import Checked, Finding, NotChecked, Observation
from dietrich.runner.job import Job
from dietrich.runner.runner import Runner
from dietrich.suites.base import Base
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.manifests import ManifestCheck
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS
from dietrich_adapters.ecosystems.shell_lines import in_folder

_KILLED = 128
"""A shell exits with more than this if a signal ended its command."""


@dataclass(frozen=True)
class Answer:
    """What is known about one lock file or one package."""

    path: str
    """The lock file, or the package's manifest."""
    check: ManifestCheck
    why_not: str = ""
    """Why nothing is known."""
    after: Result | None = None
    """The run on the candidate. If it has failed, the same command passes on the base."""


def measure(candidate: Candidate, base: Base, earlier: Evidence) -> list[Answer]:
    suites = earlier.of(Suites)
    if suites.errors:
        return without_running(candidate, "the tests could not run")
    return [_ask(candidate, base.runner, path, check, suites.carried) for path, check in _due(candidate).items()]


def without_running(candidate: Candidate, why: str) -> list[Answer]:
    return [Answer(path, check, why) for path, check in _due(candidate).items()]


def findings(candidate: Candidate, answers: list[Answer]) -> Iterator[Observation]:
    for answer in answers:
        is_lock = paths.is_lock_file(answer.path)
        claim = f"{answer.path} fits its manifest" if is_lock else f"the package of {answer.path} builds"
        if not (after := answer.after):
            yield NotChecked(f"It was not checked that {claim}: {answer.why_not}.")
        elif after.clean:
            yield Checked(what=f"`{after.command}`: {claim}", seconds=after.seconds)
        else:
            yield _stale_lock(candidate, answer, after) if is_lock else _failed_build(answer, after)


def _stale_lock(candidate: Candidate, answer: Answer, after: Result) -> Finding:
    update = in_folder(answer.check.update, posixpath.dirname(answer.path), candidate.folder)
    return Finding(
        rule="stale-lock",
        status="red",
        path=answer.path,
        what=f"{answer.path} no longer fits its manifest: `{after.command}` fails, and passed before the change.",
        why="An install from the lock file would fail, or bring other packages than the manifest asks for.",
        fix=f"Run `{update}`, and keep {answer.path} in the change. Do not edit it by hand.",
        detail=text.clip(after.output, 3000),
    )


def _failed_build(answer: Answer, after: Result) -> Finding:
    return Finding(
        rule="build-fails",
        status="red",
        path=answer.path,
        what=f"The package no longer builds: `{after.command}` fails, and passed before the change.",
        why="It could not be installed or released.",
        fix="Fix what the build's output names.",
        detail=text.clip(after.output, 3000),
    )


def _due(candidate: Candidate) -> dict[str, ManifestCheck]:
    """Return the checks that the changed manifests call for, by the nearest file of each."""
    due: dict[str, ManifestCheck] = {}
    for check in (check for ecosystem in ECOSYSTEMS for check in ecosystem.manifest_checks):
        for manifest in filter(check.is_manifest, candidate.paths):
            if paths.is_test(manifest) or paths.is_installed(manifest):
                continue
            old = candidate.old.texts([manifest]).get(manifest, "")
            new = candidate.new.texts([manifest]).get(manifest, "")
            if check.read_from(manifest, old) == check.read_from(manifest, new):
                continue
            upwards = (str(folder / check.file) for folder in PurePosixPath(manifest).parents)
            path = next((path for path in upwards if path in candidate.new.paths), None)
            if path and _applies(candidate, path, check) and not _is_repeated(path, check, due):
                due[path] = check
    return due


def _applies(candidate: Candidate, path: str, check: ManifestCheck) -> bool:
    return not check.only_with or check.is_declared_in(candidate.new.texts([path]).get(path, ""))


def _is_repeated(path: str, check: ManifestCheck, due: dict[str, ManifestCheck]) -> bool:
    """A package may have two manifests, and is built once."""
    beside = [other for known, other in due.items() if posixpath.dirname(known) == posixpath.dirname(path)]
    return not paths.is_lock_file(path) and any(other.commands == check.commands for other in beside)


def _ask(candidate: Candidate, runner: Runner, path: str, check: ManifestCheck, carry: tuple[str, ...]) -> Answer:
    """Use the first of the commands that can work here."""
    folder = posixpath.dirname(path)
    is_old_lock = paths.is_lock_file(path) and path not in candidate.paths
    reasons = []
    for command in check.commands:
        line = in_folder(command, folder, candidate.folder)
        # A build goes through the project's own script, which may do anything.
        if not paths.is_lock_file(path) and (objection := linters.of_line(candidate.survey, line).objection):
            reasons.append(f"`{line}` was left out, since {objection}")
            continue
        job = Job(candidate.new.tree, folder, line, carry=carry, is_tool=True)
        try:
            after = runner.run(job)
            if why_not := _why_useless(after, path, check, is_old_lock):
                reasons.append(f"`{line}` {why_not}")
            elif after.clean or (path in candidate.old.paths and runner.run(job.on(candidate.old.tree)).clean):
                return Answer(path, check, after=after)
            else:
                return Answer(path, check, f"`{line}` fails, and did not pass before the change either")
        except Inconclusive as error:
            return Answer(path, check, f"no checkout could be made. {error.cause.rstrip('.')}")
    return Answer(path, check, ", and ".join(reasons) or "Dietrich knows no offline command for that")


def _why_useless(result: Result, path: str, check: ManifestCheck, is_old_lock: bool) -> str:
    """A tool that was content with a lock file, and now asks a registry about it, has found that it does not fit."""
    if path in result.touched:
        return "ran on a file that it or `setup` had rewritten"
    if result.clean:
        return ""
    if result.timed_out or result.code < 0 or result.code > _KILLED:
        return "did not finish"
    if result.program_missing:
        return "cannot start here"
    if not is_old_lock and (result.lacks_network or (check.lacks and re.search(check.lacks, result.output))):
        return "needs something that is not installed, and may not download it"
    return ""
