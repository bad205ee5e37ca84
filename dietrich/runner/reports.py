"""Runs one command in a checkout, and gathers what its test runners reported."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from dietrich.base import text
from dietrich.base.errors import Inconclusive, reports_full_disk
from dietrich.checkouts.checkout import Checkout
from dietrich.checkouts.origin import Origin
from dietrich.git import diff
from dietrich.git.listing import SYMLINK
from dietrich.model.result import Result
from dietrich.runner import services
from dietrich.runner.job import Job
from dietrich_adapters.ecosystems import paths, registry
from dietrich_adapters.ecosystems.files import is_below
from dietrich_adapters.ecosystems.protocol import Ecosystem
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS
from dietrich_adapters.ecosystems.reports import coverage_reports, results, tap
from dietrich_adapters.ecosystems.reports.lines import FOLDER, Lines, Recording, SuiteRun
from dietrich_adapters.ecosystems.reports.results import Report
from dietrich_adapters.process import Finished

LITTLE_SPACE = 200 << 20
Changed = Mapping[str, list[int]]
"""The changed lines of each source file."""


def run(checkout: Checkout, job: Job) -> Result:
    command = job.command
    tree = job.tree
    changed = job.record
    with tempfile.TemporaryDirectory(prefix="dietrich-", ignore_cleanup_errors=True) as folder:
        reports = Path(folder)
        env = {**checkout.env_in(job.folder), **job.variables}
        env |= {"DIETRICH_REPORTS": folder, "DIETRICH_CHECKOUT": str(checkout.path)}
        trace = reports / "git-trace"
        env["GIT_TRACE2"] = str(trace)  # git then notes each repository that it opens.
        if job.only:
            job.only.save(reports)
        for ecosystem in ECOSYSTEMS:
            ecosystem.instrument(env, reports)
        recordings = start_recording(changed, checkout.path, reports, env)
        finished = _launch(checkout, job, env, reports)
        if finished.code and any(ecosystem.retry(env, reports, finished.output) for ecosystem in ECOSYSTEMS):
            checkout.load(tree, job.carry)
            finished = _launch(checkout, job, env, reports)
        touched, created = _written_files(checkout) if job.is_whole_suite else ([], [])
        printed = text.COLOUR.sub("", finished.long_output)
        report, loaded = _report(checkout, reports, printed)
        lines = {}
        if changed and finished.ending == "exit" and not report.fault:
            tracked = checkout.origin.repo.files(tree)
            ran = SuiteRun(command, printed, reports, report.runners, loaded, tracked, partial(_written, checkout))
            lines = recorded_lines(changed, checkout.path, recordings, ran)
        is_on_purpose = job.only and job.only.skips_later_steps and (reports / results.FAILED_ON_PURPOSE).exists()
        asked_git = trace.exists() and _names_worktree(trace, checkout.path)
    _verify_imports(checkout.origin, tree, loaded)
    _verify_links(checkout, tree)
    if finished.code and reports_full_disk(finished.output) and _is_short_of_space(checkout.path):
        cause = f"`{command}` failed because the disk is full."
        raise Inconclusive(cause, "Free some disk space, and try again.", disk_is_full=True)
    return Result(
        command=command,
        code=0 if is_on_purpose else finished.code,
        output=text.COLOUR.sub("", finished.output).replace(f"{checkout.path}/", ""),
        seconds=finished.seconds,
        timed_out=finished.ending != "exit",
        leftovers=finished.leftovers,
        runners=report.runners,
        fault=report.fault,
        touched=touched,
        created=created,
        tests=report.tests,
        printed=finished.printed,
        ended_at=time.time(),
        asked_git=asked_git,
        failed_installs=checkout.installed.failed_installs,
        failed_builds=checkout.installed.failed_builds,
        left_behind=[path for path in checkout.left_behind if not (checkout.path / path).exists()],
        lines={path: record for path, record in lines.items() if path not in touched},
        watched=list(changed),
        has_recorder=bool(recordings),
    )


def _launch(checkout: Checkout, job: Job, env: dict[str, str], reports: Path) -> Finished:
    with services.with_launcher(checkout, reports, network=False) as (launcher, variables):
        return launcher.run(job.command, checkout.cwd, env | variables, timeout=job.timeout)


def _written_files(checkout: Checkout) -> tuple[list[str], list[str]]:
    """Return the tracked files that the command changed, and the new ones that it left."""
    with ThreadPoolExecutor(1) as pool:
        modified = pool.submit(checkout.worktree.modified)
        created = checkout.worktree.created(checkout.provided_paths)
    return modified.result(), created


def _report(checkout: Checkout, reports: Path, printed: str) -> tuple[Report, set[str]]:
    """Return the runners' own reports, or else JUnit XML, or else TAP. Return the files that were loaded too."""
    for ecosystem in ECOSYSTEMS:
        ecosystem.collect(printed, reports)
    report, loaded = results.read(reports, checkout.path)
    if not report.runners:
        report = _junit_report(checkout, reports)
    if not report.runners:
        report = tap.read(printed, checkout.path)
    return report, loaded


def _names_worktree(trace: Path, checkout: Path) -> bool:
    """git may quote the path. Its last parts never need that."""
    ending = re.escape(os.fsencode("/".join(checkout.parts[-3:])))
    return bool(re.search(rb"(?m) worktree .*%s'?$" % ending, trace.read_bytes()))


def _is_short_of_space(checkout: Path) -> bool:
    """A test may well print that message on purpose."""
    return any(shutil.disk_usage(folder).free < LITTLE_SPACE for folder in (checkout, tempfile.gettempdir()))


def _written(checkout: Checkout, *globs: str) -> list[str]:
    """The checkout was clean, so these files were written by this run."""
    excluded = [f"--exclude={pattern}" for pattern in (*checkout.provided_paths, *paths.globs("litter"))]
    return checkout.worktree.untracked(*excluded, *globs)


def _junit_report(checkout: Checkout, reports: Path) -> Report:
    untracked = _written(checkout, "*.xml")
    if not (written := [*reports.glob("*.xml"), *(checkout.path / path for path in untracked)]):
        return Report()
    from dietrich_adapters.ecosystems.reports import junit

    return junit.read(filter(junit.is_report, written), checkout.path)


def _verify_imports(origin: Origin, tree: str, loaded: set[str]) -> None:
    """A result is worthless if the tests imported the user's code in place of the tree's."""
    prefixes = [f"{root}/" for root in origin.user.roots]
    from_user = [file.removeprefix(prefix) for prefix in prefixes for file in loaded if file.startswith(prefix)]
    tracked = sorted(path for path in from_user if path in origin.repo.files(tree) or path in origin.user.files.paths)
    if tracked:
        raise Inconclusive(
            f"The tests imported {text.some(tracked, 3)} from your checkout, not from the one under test.",
            "Use a test command that has no path into your checkout.",
            "wrong-code",
        )


def _verify_links(checkout: Checkout, tree: str) -> None:
    """Through a committed link to a whole path in the user's checkout, the tests would not see a change there."""
    origin = checkout.origin
    for link in origin.repo.files(tree).of_mode(SYMLINK):
        if not (target := origin.tracked_path(Path(os.path.realpath(checkout.path / link)))):
            continue
        changed = diff.changed_paths(origin.repo, origin.base, tree)
        if any(target == "." or is_below(path, target) for path in changed):
            raise Inconclusive(f"The link {link} leads into your checkout.", "Make it a relative link.", "wrong-code")


def start_recording(changed: Changed, checkout: Path, reports: Path, env: dict[str, str]) -> dict[Ecosystem, Recording]:
    folder = reports / FOLDER
    recordings = {}
    for ecosystem in registry.ECOSYSTEMS:
        recordable = [path for path in changed if path.endswith(ecosystem.recorded_suffixes)]
        if own := {path: changed[path] for path in recordable if registry.of_source(path) is ecosystem}:
            folder.mkdir(exist_ok=True)
            env["DIETRICH_LINES"] = str(folder)
            recordings[ecosystem] = Recording(checkout, folder, own)
            ecosystem.record_lines(env, recordings[ecosystem])
    return recordings


def recorded_lines(
    changed: Changed, checkout: Path, recordings: dict[Ecosystem, Recording], run: SuiteRun
) -> dict[str, Lines]:
    found: dict[str, Lines] = {}
    for ecosystem, recording in recordings.items():
        # The project's own processes wrote the records. If one is cut off or spoilt, its lines are unknown.
        with suppress(ValueError, LookupError, TypeError, OSError):
            found |= dict(ecosystem.recorded_lines(recording, run))
    if unknown := changed.keys() - found.keys():
        written = [checkout / path for path in run.written(*coverage_reports.NAMES)]
        found |= coverage_reports.read(written, checkout, run.tracked, unknown)
    return found
