"""Reads what `bun test` prints. In some versions, its JUnit report lacks messages and files that do not load."""

import os
import posixpath
import re
from dataclasses import replace
from pathlib import Path

from dietrich_adapters.ecosystems import shim
from dietrich_adapters.ecosystems.files import is_below
from dietrich_adapters.ecosystems.reports import results
from dietrich_adapters.ecosystems.reports.results import LONGEST_MESSAGE, Outcome, Selection, Status

_BANNER = re.compile(r"(?m)^(?=bun test v\d)")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_FILE = re.compile(r"(?:::group::)?(\S.*\.[cm]?[jt]sx?):")
_PLAIN: dict[str, Status] = {"(pass)": "passed", "(fail)": "failed", "(skip)": "skipped", "(todo)": "skipped"}
_COLOURED: dict[str, Status] = {"✓": "passed", "✗": "failed", "»": "skipped", "✎": "skipped"}
_TIME = r"(?: \[[\d.]+m?s\])?"
_ERROR = re.compile(r"(error|\w*(Error|Exception)): ")
_PLACE = re.compile(r"\s+at |\s*\d+ \| |\s*\^$|::error ")  # These lines change when the code moves.
_RULER = "-" * 31
# These would hide the tests that pass, end the run at the first failure, or never end it.
_DROPPED = re.compile(r"--(dots|reporter=dots|only-failures|bail(=\d+)?|watch|hot)")


class Lines:
    """Collects the outcome of each test of one call."""

    def __init__(self, folder: str) -> None:
        """`folder` is the folder of the repository in which bun was started."""
        self.tests: list[Outcome] = []
        self.found_no_files = False
        self._folder = folder
        self._file = ""
        self._marks = _PLAIN
        self._message = ""
        self._is_between_tests = False
        self._follows_blank_line = False
        self._has_ended = False
        self._counted_passes = 0

    def read(self, printed: str) -> str:
        line = _COLOUR.sub("", printed).rstrip()
        if _BANNER.match(line):
            self._marks = _COLOURED if _COLOUR.search(printed) else _PLAIN
        elif line.startswith("Learn more about bun test: "):
            self.found_no_files = True
        elif re.match(r"Ran \d+ tests? across \d+ files?\.", line):
            self._has_ended = True
        elif found := re.fullmatch(r" *(\d+) pass", line):
            self._counted_passes = int(found[1])
        elif re.fullmatch(r"\d+ tests? (failed|skipped|todo):", line):
            self._file = ""  # The list that follows repeats the tests of all files.
        elif self._follows_blank_line and (found := _FILE.fullmatch(line)):
            self._message = ""
            self._file = posixpath.normpath(posixpath.join(self._folder, found[1]))
        elif self._file:
            self._read_in_file(line)
        self._follows_blank_line = not line
        return printed

    def _read_in_file(self, line: str) -> None:
        marks = "|".join(map(re.escape, self._marks))
        if found := re.search(rf"({marks}) (.*?){_TIME}$", line):  # A test may have left a line unfinished.
            self._add(f"{self._file}::{found[2]}", self._marks[found[1]])
        elif self.tests and line.startswith("  ^ "):  # This follows the result, as for a test that timed out.
            self.tests[-1] = replace(self.tests[-1], message=line.removeprefix("  ^ "))
        elif line == "# Unhandled error between tests":
            self._is_between_tests = True
            self._message = ""
        elif line == _RULER and self._is_between_tests:
            self._read_ruler()
        elif (self._message or _ERROR.match(line)) and not _PLACE.match(line):
            self._message = f"{self._message}{line}\n"[:LONGEST_MESSAGE]

    def _read_ruler(self) -> None:
        """An error between the tests stands between two rulers."""
        if self._message:
            self._add(self._file, "error")
            self._is_between_tests = False
        else:
            self._message = "\n"

    def _add(self, name: str, status: Status) -> None:
        message = self._message.strip() if status in ("failed", "error") else ""
        is_assertion = message.startswith(("error: expect(", "AssertionError"))
        self.tests.append(Outcome(name, status, self._file, message, is_assertion))
        self._message = ""

    def save(self, reports: Path) -> None:
        """If bun's settings hide the tests that pass, no report is written, and the exit code decides."""
        if sum(test.status == "passed" for test in self.tests) >= self._counted_passes:
            results.write(reports, "bun", self.tests, complete=self._has_ended or self.found_no_files)


def run_tests(reports: Path, arguments: list[str]) -> int:
    """Run in place of `bun test`, and write a report."""
    arguments = [word for word in arguments if not _DROPPED.fullmatch(word)]
    # With several processes, a failure's message is printed beside another test. That option implies the isolation.
    in_turn = "--no-isolate" if "--no-isolate" in arguments else "--isolate"
    arguments = [in_turn if word.partition("=")[0] == "--parallel" else word for word in arguments]
    folder = os.path.relpath(Path.cwd(), Path(os.environ["DIETRICH_CHECKOUT"]).resolve())
    filters = _filters(Selection.load(reports), folder, arguments)
    lines = Lines(folder)
    code = shim.relay(["bun", *arguments, *filters], lines.read)
    lines.save(reports)
    return 0 if filters and lines.found_no_files else code


def collect(output: str, reports: Path) -> None:
    """A script does not call the shim if another bun is first on its PATH, such as one in node_modules."""
    if any(reports.glob("*.jsonl")):
        return
    for printed in _BANNER.split(output)[1:]:
        lines = Lines("")
        for line in printed.splitlines():
            lines.read(line)
        lines.save(reports)


def _filters(selection: Selection | None, folder: str, arguments: list[str]) -> list[str]:
    """Return the selected files in the folder. If the command has filters of its own, more would only widen it."""
    if not selection or any(word != "test" and not word.startswith("-") for word in arguments):
        return []
    files = sorted({*selection.files, *selection.ids.values()})
    if "" in files:
        return []
    return [posixpath.relpath(f"/{file}", f"/{folder}") for file in files if folder == "." or is_below(file, folder)]
