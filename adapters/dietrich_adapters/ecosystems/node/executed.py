"""Has V8, jest and vitest record lines, and reads what they wrote. probes/lines.cjs adds these files:

node-started-PID     the process owes a report of V8, in the folder `v8`
node-ignored-PID     the process belongs to jest, vitest, a linter or a type checker, so that report means nothing
node-istanbul-PID    the coverage of jest or vitest for each file of `node.request`, or null
"""

import json
from collections.abc import Collection, Iterator
from pathlib import Path, PurePath
from typing import Any

from dietrich_adapters.ecosystems.node import v8
from dietrich_adapters.ecosystems.reports.lines import Lines, Recording, SuiteRun

_SCRIPTS = ("*.js", "*.cjs", "*.mjs")


def read(recording: Recording, run: SuiteRun) -> Iterator[tuple[str, Lines]]:
    if "bun" in run.runners:
        return  # It has no V8, so the lines that its tests ran would seem untested.
    ignored = _process_ids(recording, "ignored")
    reports = [file for file in recording.folder.glob("v8/coverage-*.json") if file.name.split("-")[1] not in ignored]
    if _process_ids(recording, "started") - ignored - {report.name.split("-")[1] for report in reports}:
        return  # A process was killed, or has reported elsewhere.
    by_runners = [json.loads(report.read_bytes()) for report in recording.folder.glob("node-istanbul-*")]
    if len(by_runners) < len([*run.reports.glob("jest-*.jsonl"), *run.reports.glob("vitest-*.jsonl")]):
        return
    built = {path for path in run.written(*_SCRIPTS) if "coverage" not in PurePath(path).parts}
    scripts = _Scripts(recording, run.tracked)
    for report in reports:
        scripts.read(report)
    for number, path in enumerate(recording.changed):
        hits = scripts.hits[path]
        measured = [files[number] for files in by_runners if files[number]]
        if path in scripts.unknown or (by_runners and not measured):
            continue
        for file in measured:
            _add_istanbul(hits, file.get("data", file))
        if measured and (hits.run or not built):
            yield path, _lines(hits, hits.with_code or _statements(measured))
        elif hits.run:
            yield path, _lines(hits, hits.with_code)
        elif not built and _kind(path) in scripts.kinds_run_as_they_are:
            yield path, Lines()


class _Scripts:
    """What V8's reports say about the scripts of the checkout."""

    def __init__(self, recording: Recording, tracked: Collection[str]) -> None:
        self._root = f"{recording.checkout}/"
        self._tracked = tracked
        self.hits = {path: v8.Hits() for path in recording.changed}
        self.unknown: set[str] = set()
        self.kinds_run_as_they_are: set[tuple[str, bool]] = set()

    def read(self, report: Path) -> None:
        data = json.loads(report.read_bytes())
        for script in data["result"]:
            file = v8.path_of(script["url"])
            if "/node_modules/" in file.removeprefix(self._root[:-1]) or not file.startswith(self._root):
                self.unknown.update(path for path in self.hits if self._is_copy(file, path))
            else:
                self._add(file.removeprefix(self._root), script, data.get("source-map-cache", {}).get(script["url"]))

    def _is_copy(self, file: str, path: str) -> bool:
        if file.rpartition("/")[2] != path.rpartition("/")[2] or not Path(file).is_absolute():
            return False
        return not Path(file).is_file() or Path(file).read_bytes() == Path(self._root, path).read_bytes()

    def _add(self, path: str, script: dict[str, Any], source_map: dict[str, Any] | None) -> None:
        if path in self._tracked:
            self.kinds_run_as_they_are.add(_kind(path))
        if path in self.hits and (places := v8.own_places(script, Path(self._root, path))) is not None:
            self.hits[path].add(script, places)
            self.hits[path].with_code = None
            return
        sources = {source.removeprefix(self._root) for source in v8.sources_of(source_map)}
        if path not in self._tracked and not any(source in self._tracked for source in sources):
            self.unknown.update(self.hits)  # It may have been made from any of them.
        wanted = self.hits.keys() & {path, *sources}
        mapped = (v8.mapped_places(script, source_map) if wanted else None) or {}
        for name in wanted:
            hits = self.hits[name]
            if places := mapped.get(self._root + name):
                hits.add(script, places)
                hits.with_code = None if hits.with_code is None else hits.with_code | {line for _, line in places}
            else:
                self.unknown.add(name)


def _kind(path: str) -> tuple[str, bool]:
    """A file that nothing loaded counts as not run only if others in its top folder and its language were loaded."""
    return path.partition("/")[0] if "/" in path else "", "ts" in path.rpartition(".")[2]


def _process_ids(recording: Recording, state: str) -> set[str]:
    return {marker.name.rpartition("-")[2] for marker in recording.folder.glob(f"node-{state}-*")}


def _add_istanbul(hits: v8.Hits, file: dict[str, Any]) -> None:
    hits.run.update(place["start"]["line"] for name, place in file["statementMap"].items() if file["s"][name] > 0)
    for name, function in file["fnMap"].items():
        (hits.called if file["f"][name] > 0 else hits.not_called).add(function["decl"]["start"]["line"])


def _statements(measured: list[dict[str, Any]]) -> set[int]:
    return {place["start"]["line"] for file in measured for place in file.get("data", file)["statementMap"].values()}


def _lines(hits: v8.Hits, with_code: set[int] | None) -> Lines:
    missed = None if with_code is None else frozenset(with_code - hits.run)
    return Lines(dict.fromkeys(hits.run, frozenset()), missed, frozenset(hits.not_called - hits.called))
