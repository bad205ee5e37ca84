"""Measures what the recording of lines adds to the suite of a real project, in CPU seconds.

The project is click. Its two largest modules are watched, and a function that most tests reach counts as changed.
"""

import argparse
import resource
import statistics
import subprocess
import tempfile
from pathlib import Path

import projects
from dietrich.runner.reports import recorded_lines, start_recording
from dietrich_adapters.ecosystems import registry
from dietrich_adapters.ecosystems.reports import results
from dietrich_adapters.ecosystems.reports.lines import SuiteRun

WATCHED = {"src/click/core.py": "    def make_context(", "src/click/types.py": "def convert_type("}
"""Each file, with the start of the function that counts as changed."""


def cpu_seconds() -> float:
    spent = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return sum(one.ru_utime + one.ru_stime for one in spent)


def suite(python: str, folder: Path, env: dict[str, str], changed: dict[str, list[int]]) -> float:
    """Run the suite as the gate does. The time includes the reading of the records."""
    started = cpu_seconds()
    with tempfile.TemporaryDirectory() as place:
        reports = Path(place)
        env = env | {"DIETRICH_REPORTS": place, "DIETRICH_CHECKOUT": str(folder), "PYTHONPATH": str(folder / "src")}
        registry.of_source("a.py").instrument(env, reports)
        recordings = start_recording(changed, folder, reports, env)
        subprocess.run([python, "-m", "pytest", "-q"], cwd=folder, env=env, capture_output=True, check=True)
        report, loaded = results.read(reports, folder)
        run = SuiteRun("", "", reports, report.runners, loaded, list(changed), lambda *globs: [])
        lines = recorded_lines(changed, folder, recordings, run)
    assert all(lines[path].run for path in changed)
    return cpu_seconds() - started


def lines_of(file: Path, start: str) -> list[int]:
    return [number for number, line in enumerate(file.read_text().splitlines(), 1) if line.startswith(start)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="+", metavar="PYTHON", help="an interpreter to measure")
    parser.add_argument("--work", type=Path, required=True, help="the folder for the download and the environments")
    parser.add_argument("--repeats", type=int, default=9)
    options = parser.parse_args()
    work = options.work.resolve()
    for name in ("downloads", "projects", "prepared", "logs"):
        (work / name).mkdir(parents=True, exist_ok=True)
    folder = projects.prepared(projects.read_projects(projects.DATA)["click"], work)
    changed = {path: lines_of(folder / path, start) for path, start in WATCHED.items()}
    assert all(changed.values())
    print("| Python | Without | With | Added |\n|---|---|---|---|")
    for given in options.pythons:
        version = subprocess.check_output([given, "-V"], text=True).split()[1]
        python = str(work / version / "bin/python")
        if not Path(python).exists():
            subprocess.run([given, "-m", "venv", work / version], check=True)
            subprocess.run([python, "-m", "pip", "install", "-q", "pytest", "-e", folder], check=True)
        with projects.fresh_environment(work) as env:
            suite(python, folder, env, {})  # This compiles the modules.
            turns = [[suite(python, folder, env, one) for one in ({}, changed)] for _ in range(options.repeats)]
        plain, recorded = map(statistics.median, zip(*turns, strict=True))
        print(f"| {version} | {plain:.2f} | {recorded:.2f} | {recorded / plain - 1:.0%} |", flush=True)


if __name__ == "__main__":
    main()
