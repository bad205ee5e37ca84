"""Asks probes/dietrich_lines.py to record lines, and reads what it wrote.

The request has `CHANGED,LINES PATH` for each file, with NUL between the files, whose numbers start at 0. Each process
appends these rows to a log of its own:

    runner                      the process is a test runner
    called FILE LINE            the function that starts on this line was entered
    ran FILE LINE               the line ran in a test
    shared FILE LINE            the line ran, and it is not known for which tests
    test FILE:LINE,... ID       the test, whose id is in hexadecimal, reached these lines
    copied FILE                 a copy of the file ran
    displaced                   another tracer took over
    escaped                     a child may have been a Python in which the probe was not at work
"""

import os
import re
import sqlite3
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from dietrich_adapters.ecosystems.reports.lines import Lines, Recording, SuiteRun
from dietrich_adapters.ecosystems.reports.results import id_of

_REPLACES_THE_PATH = re.compile(r"\bPYTHONPATH=(?!\S*PYTHONPATH)|\benv -i\b|\bpython[\d.]* -[a-zA-Z]*[IES]\b")
_COMPILED_WHEN_CALLED = re.compile(rb"(?m)^\s*(import|from) (numba|triton|taichi|cython)\b|\bjit\.script\b")


@dataclass
class _Hits:
    tests: dict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    shared: set[int] = field(default_factory=set)
    called: set[int] = field(default_factory=set)
    is_copied: bool = False


def request(recording: Recording) -> None:
    rows = [f"{','.join(map(str, lines))} {recording.checkout / path}" for path, lines in recording.changed.items()]
    (recording.folder / "python.request").write_bytes(os.fsencode("\0".join(rows)))


def read(recording: Recording, run: SuiteRun) -> Iterator[tuple[str, Lines]]:
    files = [_Hits() for _ in recording.changed]
    events = _read_logs(recording, files)
    runners = len([*run.reports.glob("pytest-*.jsonl"), *run.reports.glob("unittest-*.jsonl")])
    is_hidden = (run.reports / "pytest.xml").exists() or _REPLACES_THE_PATH.search(f"{run.command}\n{run.output}")
    if is_hidden or events.count("runner") < runners or "escaped" in events:
        return
    for path, hits in zip(recording.changed, files, strict=True):
        content = (recording.checkout / path).read_bytes()
        if hits.is_copied or _COMPILED_WHEN_CALLED.search(content):
            continue
        if "displaced" in events:
            if own := _from_coverage_py(recording.checkout, path):
                yield path, Lines(dict.fromkeys(own | hits.tests.keys(), frozenset()))
        elif hits.tests:
            tests = {line: frozenset(() if line in hits.shared else names) for line, names in hits.tests.items()}
            yield path, Lines(tests, never_called=_never_called(content, hits))
        elif runners and not _is_loaded_in_another_form(path, run):
            yield path, Lines()


def _read_logs(recording: Recording, files: list[_Hits]) -> list[str]:
    """Fill in the files' hits, and return the rows that are about no file."""
    events = []
    for log in recording.folder.glob("python-*"):
        for row in log.read_text().splitlines():
            match row.split(" "):
                case ["called", file, line]:
                    files[int(file)].called.add(int(line))
                case ["ran", file, line]:
                    files[int(file)].tests.setdefault(int(line), set())
                case ["shared", file, line]:
                    files[int(file)].tests.setdefault(int(line), set())
                    files[int(file)].shared.add(int(line))
                case ["test", places, name]:
                    test = id_of(bytes.fromhex(name).decode(), recording.checkout)
                    for file, _, line in (place.partition(":") for place in places.split(",")):
                        files[int(file)].tests[int(line)].add(test)
                case ["copied", file]:
                    files[int(file)].is_copied = True
                case _:
                    events.append(row)
    return events


def _from_coverage_py(checkout: Path, path: str) -> set[int]:
    """Return the lines of a file in the data that the project's own coverage.py has left above it."""
    lines: set[int] = set()
    for folder in (checkout / parent for parent in PurePath(path).parents):
        names = [str(checkout / path), os.path.relpath(checkout / path, folder)]
        where = "WHERE file_id IN (SELECT id FROM file WHERE path IN (?, ?))"
        for data in [*folder.glob(".coverage"), *folder.glob(".coverage.*")]:
            with suppress(sqlite3.Error), closing(sqlite3.connect(f"{data.as_uri()}?immutable=1", uri=True)) as db:
                for (bits,) in db.execute(f"SELECT numbits FROM line_bits {where}", names):
                    lines.update(line for line in range(len(bits) * 8) if bits[line // 8] >> line % 8 & 1)
                for arc in db.execute(f"SELECT fromno, tono FROM arc {where}", names):
                    lines.update(line for line in arc if line > 0)
    return lines


def _never_called(content: bytes, hits: _Hits) -> frozenset[int]:
    """Python lets a function start at its first decorator, so a call belongs to the next `def`."""
    defined = [n for n, line in enumerate(content.splitlines(), 1) if re.match(rb"\s*(async\s+)?def\s", line)]
    called = {line for start in hits.called for line in defined[bisect_left(defined, start) :][:1]}
    return frozenset(line for line in defined if line in hits.tests and line not in called)


def _is_loaded_in_another_form(path: str, run: SuiteRun) -> bool:
    """A build may have compiled or rewritten the module."""
    module = PurePath(path)
    names = (PurePath(file) for file in run.loaded)
    return any(name.name.partition(".")[0] == module.stem and name.parent.name == module.parent.name for name in names)
