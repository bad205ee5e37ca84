"""Asks probes/dietrich_lines.py to record lines, and reads what it wrote.

The request has `CHANGED,LINES PATH` for each file, with NUL between the files, whose numbers start at 0. Each process
appends these rows to a log of its own:

    runner                      the process is a test runner
    called FILE LINE            the code that starts on this line was entered
    ran FILE LINE               the line ran in a test
    shared FILE LINE            the line ran, and it is not known for which tests
    test FILE:LINE,... ID       the test, whose id is in hexadecimal, reached these lines
    copied FILE                 a copy of the file ran
    displaced                   another tracer took over
    escaped                     a child may have been a Python without the probe
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePath

from dietrich_adapters.ecosystems.lines import Lines, Recording, SuiteRun
from dietrich_adapters.ecosystems.results import id_of
from dietrich_adapters.ecosystems.syntax import Source, Syntax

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


def read(recording: Recording, run: SuiteRun, syntax: Syntax) -> Iterator[tuple[str, Lines]]:
    files = [_Hits() for _ in recording.changed]
    events = _read_logs(recording, files)
    runners = len([*run.reports.glob("pytest-*.jsonl"), *run.reports.glob("unittest-*.jsonl")])
    is_hidden = (run.reports / "pytest.xml").exists() or _REPLACES_THE_PATH.search(f"{run.command}\n{run.output}")
    if is_hidden or events.count("runner") < runners or "escaped" in events or "displaced" in events:
        return
    for path, hits in zip(recording.changed, files, strict=True):
        content = (recording.checkout / path).read_bytes()
        if hits.is_copied or _COMPILED_WHEN_CALLED.search(content):
            continue
        if hits.tests:
            tests = {line: frozenset(() if line in hits.shared else names) for line, names in hits.tests.items()}
            yield path, Lines(tests, never_called=frozenset(_never_called(Source(content, syntax), hits)))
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


def _never_called(source: Source, hits: _Hits) -> Iterator[int]:
    """Python lets a function start at its first decorator."""
    for function in source.find("function_definition"):
        whole = function.parent if function.parent and function.parent.type == "decorated_definition" else function
        line = function.start_point.row + 1
        if line in hits.tests and hits.called.isdisjoint(range(whole.start_point.row + 1, line + 1)):
            yield line


def _is_loaded_in_another_form(path: str, run: SuiteRun) -> bool:
    """A build may have compiled or rewritten the module."""
    module = PurePath(path)
    names = (PurePath(file) for file in run.loaded)
    return any(one.name.partition(".")[0] == module.stem and one.parent.name == module.parent.name for one in names)
