"""Reads the lines that `cargo test` prints, because the JSON format of its test runner is not stable."""

import re
from collections import defaultdict
from pathlib import Path

from dietrich_adapters.ecosystems import shim
from dietrich_adapters.ecosystems.reports import results
from dietrich_adapters.ecosystems.reports.results import LONGEST_MESSAGE, Outcome, Selection, Status

_STATUS: dict[str, Status] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
# The first four would hide or garble the line for a test. The last is added anyway, and may be given only once.
_DROPPED = ("-q", "--quiet", "--nocapture", "--no-capture", "--no-fail-fast")


class Lines:
    """Collects the outcome of each test."""

    def __init__(self) -> None:
        self.unfinished = 0
        """The number of test programs that have started and not ended."""
        self._target = ""
        self._section = ""
        """The test whose output is being printed."""
        self._status: dict[str, Status] = {}
        self._output: dict[str, str] = defaultdict(str)

    def read(self, line: str) -> str:
        if found := re.match(r"\s+Running (?:unittests )?(\S+) \(.*/(\w+)-\w+\)$", line):
            self._target = f"{found[2]} {found[1]}"
            self._section = ""
        elif found := re.match(r"\s+Doc-tests (\S+)$", line):
            self._target = f"{found[1]} doc"
            self._section = ""
        elif re.match(r"running \d+ tests?$", line):
            self.unfinished += 1
        elif line.startswith("test result: "):
            self.unfinished -= 1
            self._section = ""
        elif found := re.match(r"---- (.+) stdout ----$", line):
            self._section = self._id(found[1])
        elif not self._section and (found := re.match(r"test (.+) \.\.\. (ok|FAILED|ignored)\b", line)):
            name = self._id(found[1])
            while name in self._status:  # One doc comment may hold several examples.
                name += "'"
            self._status[name] = _STATUS[found[2]]
        elif line.startswith("failures:"):
            self._section = "none"
        elif not re.match(r"note: run with|\s+(Compiling|Finished|Locking) ", line):
            self._output[self._section] = (self._output[self._section] + line)[:LONGEST_MESSAGE]
        return line

    def _id(self, printed: str) -> str:
        return f"{self._target}::" + re.sub(r" \(line \d+\)| - (should panic|compile( fail)?)$", "", printed)

    def tests(self, exit_code: int) -> list[Outcome]:
        if exit_code and not self._target:
            return [Outcome("cargo build", "error", message=self._output[""].strip())]
        return [
            Outcome(name, status, message=self._output[name].strip(), assertion="assertion" in self._output[name])
            for name, status in self._status.items()
        ]


def run_tests(reports: Path, arguments: list[str]) -> int:
    """Run in place of `cargo test`, and write a report."""
    arguments = [word for word in arguments if word not in _DROPPED]
    arguments.insert(arguments.index("test") + 1, "--no-fail-fast")
    selection = Selection.load(reports)
    if selection and not selection.files and "--" not in arguments and not any(" doc::" in i for i in selection.ids):
        arguments += ["--", "--exact", *(test.partition("::")[2] for test in selection.ids)]
    lines = Lines()
    code = shim.relay(["cargo", *arguments], lines.read)
    results.write(reports, "cargo", lines.tests(code), complete=not lines.unfinished)
    return code
