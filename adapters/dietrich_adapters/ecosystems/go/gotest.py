"""Runs in place of `go test`, and reads the outcome of each test from its JSON events."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from dietrich_adapters.ecosystems import shim
from dietrich_adapters.ecosystems.go import coverage
from dietrich_adapters.ecosystems.reports import results
from dietrich_adapters.ecosystems.reports.lines import FOLDER
from dietrich_adapters.ecosystems.reports.results import LONGEST_MESSAGE, Outcome, Selection, Status

MOST_CRASHES = 10
_STATUS: dict[str, Status] = {"pass": "passed", "fail": "failed", "skip": "skipped"}


class Events:
    """Collects the outcome of each test from the lines of `go test -json`."""

    def __init__(self, raw: bool) -> None:
        self.tests: list[Outcome] = []
        self.running: set[str] = set()
        self.crashed: set[str] = set()
        """The packages in which a test has ended the process, so that the tests after it did not run."""
        self.raw = raw
        self._output: dict[str, str] = defaultdict(str)
        self._packages_with_failed_tests: set[str] = set()

    def read(self, line: str) -> str:
        """Take in one line. Return what to print for it: its JSON only if the command itself asked for JSON."""
        try:
            event = json.loads(line)
            action = str(event["Action"])
            package = str(event.get("Package") or event["ImportPath"].partition(" ")[0])
        except (ValueError, LookupError, TypeError, AttributeError):
            return line
        name = "::".join(filter(None, [package, str(event.get("Test") or "")]))
        text = str(event.get("Output", ""))
        if text.startswith("panic: ") and name != package:
            self.crashed.add(package)
        if re.match(r"\s*(=== |--- (PASS|SKIP))", text):
            text = ""
        if not re.match(r"\s*--- FAIL", text):
            self._output[name] = (self._output[name] + text)[:LONGEST_MESSAGE]
        if action == "run":
            self.running.add(name)
        elif action in _STATUS and name != package:
            self._finish(name, _STATUS[action])
        elif action in _STATUS:
            for unfinished in [test for test in self.running if test.startswith(f"{package}::")]:
                self._finish(unfinished, "failed")
                self.crashed.add(package)
            if action == "fail" and package not in self._packages_with_failed_tests:
                self.tests.append(Outcome(package, "error", message=self._output[package].strip()))
        return line if self.raw else text

    def _finish(self, name: str, status: Status) -> None:
        self.running.discard(name)
        if status == "failed":
            message = self._output.pop(name, "").strip()
            self._packages_with_failed_tests.add(name.partition("::")[0])
            self.tests.append(Outcome(name, status, message=message, assertion="panic:" not in message))
        else:
            self.tests.append(Outcome(name, status))


def run_tests(reports: Path, arguments: list[str]) -> int:
    """Run in place of `go test`, and write a report."""
    flags = ["-json", "-count=1", "-failfast=false"]
    selection = Selection.load(reports)
    if selection and not selection.files:
        flags.append(f"-run={_pattern(selection.ids)}")
    is_recorded = (reports / FOLDER / "go.request").exists()
    profile = coverage.Profile(reports / FOLDER, arguments) if is_recorded else None
    given = [word for word in arguments[1:] if not re.fullmatch(r"--?failfast(=\w+)?", word)]
    events = Events(raw="-json" in arguments)
    code = shim.relay(["go", "test", *flags, *(profile.flags if profile else []), *given], events.read)
    is_complete = not events.running
    if not (selection and selection.one_failure_is_enough):
        is_complete &= all(_run_past_crashes([*flags, *given], package, events) for package in sorted(events.crashed))
    results.write(reports, "go", events.tests, complete=is_complete)
    if profile:
        profile.save(events.tests)
    return code


def _run_past_crashes(arguments: list[str], package: str, events: Events) -> bool:
    """Add the outcomes of the tests that a crash has kept from running. Tell whether all of them have run."""
    for _ in range(MOST_CRASHES):
        done = {test.id for test in events.tests if test.id.startswith(f"{package}::")}
        again = Events(events.raw)
        shim.relay(["go", "test", f"-skip={_pattern(done)}", *arguments], again.read)
        events.tests += [test for test in again.tests if test.id.startswith(f"{package}::") and test.id not in done]
        if package not in again.crashed:
            return True
    return False


def _pattern(tests: Iterable[str]) -> str:
    """Return what selects these tests with all their subtests."""
    names = {re.escape(test.partition("::")[2].partition("/")[0]) for test in tests}
    return f"^({'|'.join(sorted(names))})$"
