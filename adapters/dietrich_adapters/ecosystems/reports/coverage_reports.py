"""Reads the lcov and Cobertura reports that a project's own test command writes."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from dietrich_adapters.ecosystems.reports.lines import Lines

NAMES = ("*.info", "*.lcov", "*lcov*.dat", "*.xml")
LARGEST = 64 << 20
_Entry = tuple[list[Path], dict[int, int]]
"""The places that a file's name in a report may stand for, and the count of each line."""


def read(
    reports: Iterable[Path], checkout: Path, tracked: Collection[str], wanted: Collection[str]
) -> dict[str, Lines]:
    """A line is missed only if every report misses it."""
    counts: dict[str, dict[int, int]] = defaultdict(lambda: defaultdict(int))
    for report in reports:
        entries = _entries(report, checkout)
        if not any(any(lines.values()) for _, lines in entries):
            continue  # It measured other files than those that ran.
        for places, lines in entries:
            paths = {os.path.relpath(place, checkout) for place in places}
            if len(known := {path for path in paths if path in tracked}) == 1 and (path := known.pop()) in wanted:
                for line, count in lines.items():
                    counts[path][line] += count
    return {path: _lines(lines) for path, lines in counts.items()}


def _lines(counts: dict[int, int]) -> Lines:
    run = {line: frozenset[str]() for line, count in counts.items() if count}
    return Lines(run, frozenset(counts.keys() - run.keys()))


def _entries(report: Path, checkout: Path) -> list[_Entry]:
    """A relative name starts at the folder in which the tool ran, which is one of those above the report."""
    folders = [folder for folder in report.parents if folder.is_relative_to(checkout)]
    with suppress(OSError, ValueError, LookupError, ElementTree.ParseError):
        if report.is_file() and report.stat().st_size <= LARGEST:
            return list((_cobertura if report.suffix == ".xml" else _lcov)(report, folders))
    return []


def _lcov(report: Path, folders: list[Path]) -> Iterator[_Entry]:
    for record in report.read_text(errors="replace").split("end_of_record")[:-1]:
        if name := re.search(r"(?m)^SF:(.+)", record):
            counts = {int(line): int(count != "0") for line, count in re.findall(r"(?m)^DA:(\d+),([^,\s]+)", record)}
            yield [folder / name[1] for folder in folders], counts


def _cobertura(report: Path, folders: list[Path]) -> Iterator[_Entry]:
    with report.open("rb") as file:
        if b"<coverage" not in file.read(2000):
            return
    root = ElementTree.parse(report).getroot()
    sources = [(source.text or "").strip() for source in root.iterfind("sources/source")] or [""]
    for entry in root.iterfind("packages/package/classes/class"):
        counts = {int(line.attrib["number"]): int(line.attrib["hits"] != "0") for line in entry.iterfind("lines/line")}
        yield [folder / source / entry.attrib["filename"] for folder in folders for source in sources], counts
