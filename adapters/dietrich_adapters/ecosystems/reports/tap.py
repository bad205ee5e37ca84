"""Reads the Test Anything Protocol from a command's output. It is the fallback for runners that write no report."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from dietrich_adapters.ecosystems.reports.results import LONGEST_MESSAGE, Outcome, Report, Status

_PLAN = re.compile(r"1\.\.(\d+)\s*(#.*)?")
_TEST = re.compile(r"(not )?ok(?: +\d+)?(?: +-)?(?: (.*))?")
_DIRECTIVE = re.compile(r"(?i)(?<!\\)#\s*(skip|todo)")
_DURATION = re.compile(r"\s*# (time=|in )[\d.]+ ?m?s$")


class Stream:
    """Collects the tests from the lines of one TAP stream, or of several in a row. A subtest counts as its parent."""

    def __init__(self) -> None:
        self.tests: list[Outcome] = []
        self.file = ""
        """The file of the tests that come next. TAP itself does not name it."""
        self._has_header = False
        self._planned = 0
        self._bailed_out = False
        self._names: Counter[str] = Counter()
        self._explains_failure = False

    def read(self, line: str) -> None:
        line = line.rstrip()
        if test := _TEST.fullmatch(line):
            self._add(test[2] or "", is_ok=not test[1])
        elif plan := _PLAN.fullmatch(line):
            self._has_header = True
            self._planned += int(plan[1][:18])
            self._explains_failure = False
        elif line.startswith("TAP version "):
            self._has_header = True
        elif line.startswith("Bail out!"):
            self._bailed_out = True
        elif self._explains_failure and line.startswith(("#", " ")):
            last = self.tests[-1]
            if len(last.message) < LONGEST_MESSAGE:
                self.tests[-1] = replace(last, message=f"{last.message}\n{line.lstrip('# ')}".strip())

    @property
    def is_tap(self) -> bool:
        """Other programs print lines that start with `ok`, or a range of numbers, but seldom both."""
        return self._has_header and (bool(self.tests) or not self._planned)

    @property
    def fault(self) -> str:
        if self._bailed_out:
            return "the TAP output ends with `Bail out!`"
        if self._planned != len(self.tests):
            return f"the TAP output plans {self._planned} tests and has {len(self.tests)}"
        return ""

    def _add(self, text: str, is_ok: bool) -> None:
        description, *directive = _DIRECTIVE.split(_DURATION.sub("", text), maxsplit=1)
        status: Status = "passed" if is_ok else "failed"
        if directive and is_ok == (directive[0].lower() == "skip"):  # A TODO is expected to fail, and a skip to pass.
            status = "skipped"
        name = "::".join(filter(None, [self.file, description.strip() or "unnamed"]))
        # A test's number would change whenever one is added above it, so only tests of the same name are counted.
        self._names[name] += 1
        if self._names[name] > 1:
            name = f"{name}[{self._names[name]}]"
        self._explains_failure = status == "failed"
        self.tests.append(Outcome(name, status, self.file, assertion=status == "failed"))


def read(output: str, checkout: Path) -> Report:
    """Return the tests in the output. If it is no TAP, the report names no runner."""
    stream = Stream()
    for line in output.split("\n"):
        stream.read(line)
    if not stream.is_tap:
        return Report()
    report = Report(["tap"], fault=stream.fault)
    for test in stream.tests:
        report.add(test, checkout)
    return report
