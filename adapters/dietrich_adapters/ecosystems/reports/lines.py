"""The one format in which every ecosystem says which lines of a source file the tests ran."""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

FOLDER = "lines"
"""The records lie in this subfolder of the reports. DIETRICH_LINES has its path."""


@dataclass(frozen=True)
class Lines:
    """What one run of a suite shows about one file. A file with no `Lines` is unknown, and never untested."""

    run: Mapping[int, frozenset[str]] = field(default_factory=dict)
    """Each line that ran, with the ids of all tests that reach it. The set is empty where those are not known."""
    missed: frozenset[int] | None = None
    """The lines with code that did not run. None says that every line outside `run` either did not run or has none."""
    never_called: frozenset[int] = frozenset()
    """The first lines of functions that were defined and not called. That matters for a function on one line."""

    def dump(self) -> list[Any]:
        """Each test is named once, since it reaches many lines."""
        numbers = {test: number for number, test in enumerate(frozenset[str]().union(*self.run.values()))}
        run = [[line, *(numbers[test] for test in tests)] for line, tests in self.run.items()]
        return [list(numbers), run, None if self.missed is None else sorted(self.missed), sorted(self.never_called)]

    @classmethod
    def load(cls, record: list[Any]) -> Self:
        tests, rows, missed, never_called = record
        run = {line: frozenset(tests[number] for number in numbers) for line, *numbers in rows}
        return cls(run, None if missed is None else frozenset(missed), frozenset(never_called))


@dataclass(frozen=True)
class Recording:
    """What one ecosystem is to record in one run."""

    checkout: Path
    folder: Path
    """The command may write here, also in a sandbox. All ecosystems share it."""
    changed: Mapping[str, list[int]]
    """The changed lines of each file. All lines are recorded, but tests need only be named for these."""

    def list_files_in(self, name: str) -> None:
        """Write the whole paths of the files, as JSON, for a probe to read."""
        (self.folder / name).write_text(json.dumps([str(self.checkout / path) for path in self.changed]))


@dataclass(frozen=True)
class SuiteRun:
    """What else the run showed, from which an ecosystem can tell whether its record is complete."""

    command: str
    output: str
    reports: Path
    runners: list[str]
    loaded: set[str]
    tracked: Collection[str]
    written: Callable[..., list[str]]
    """Lists the files with these globs that the run has written."""
