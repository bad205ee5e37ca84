"""Has each ecosystem record which lines of the changed files run, and gathers what they found."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from dietrich_adapters.ecosystems import registry
from dietrich_adapters.ecosystems.protocol import Ecosystem
from dietrich_adapters.ecosystems.reports import coverage_reports
from dietrich_adapters.ecosystems.reports.lines import FOLDER, Lines, Recording, SuiteRun

Changed = Mapping[str, list[int]]
"""The changed lines of each source file."""


def start(changed: Changed, checkout: Path, reports: Path, env: dict[str, str]) -> dict[Ecosystem, Recording]:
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


def gather(changed: Changed, checkout: Path, recordings: dict[Ecosystem, Recording], run: SuiteRun) -> dict[str, Lines]:
    found: dict[str, Lines] = {}
    for ecosystem, recording in recordings.items():
        # The project's own processes wrote the records. If one is cut off or spoilt, its lines are unknown.
        with suppress(ValueError, LookupError, TypeError, OSError):
            found |= dict(ecosystem.recorded_lines(recording, run))
    if unknown := changed.keys() - found.keys():
        written = [checkout / path for path in run.written(*coverage_reports.NAMES)]
        found |= coverage_reports.read(written, checkout, run.tracked, unknown)
    return found
