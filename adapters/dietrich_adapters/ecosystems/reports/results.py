"""The one format in which all test runners report.

Dietrich cannot know which runners `make test` will start. So each ecosystem enables its reporters through environment
variables, and every process that turns out to be a runner writes a report of its own.

A report is a file `RUNNER-*.jsonl` in the folder that DIETRICH_REPORTS names. Each line is a test, with the fields
of `Outcome`. The last is `{"end": true, "loaded": [...]}`, with the files that the process imported. If the folder
holds `selection.json`, a runner may leave out the tests that are neither in its `ids` nor in its `files`, and those of
the `files` that are `known` or beyond `most`. With `one_failure_is_enough` it may stop at the first failure. With
`skips_later_steps`, a runner that has passed a test of each selected file may fail on purpose, so that `b` in `a && b`
does not run. It then leaves the file `failed-on-purpose`.
"""

import json
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

from dietrich_adapters.secrets import redact

FAILED_ON_PURPOSE = "failed-on-purpose"
LONGEST_MESSAGE = 2000
LONGEST_TRACE = 3000
Status = Literal["skipped", "passed", "error", "failed"]
_SEVERITY = {"skipped": 0, "passed": 1, "error": 2, "failed": 3}


@dataclass(frozen=True, slots=True)
class Outcome:
    id: str
    status: Status
    """`error` stands for a file or package that could not be loaded or built."""
    file: str = ""
    message: str = ""
    assertion: bool = False
    """The test failed on an assertion, and not on another error."""
    seconds: float = field(default=0.0, compare=False)
    """It stays 0 where the runner's report has no times."""
    isolated: bool = field(default=False, compare=False)
    """The runner gave this test's file a process or a sandbox of its own."""
    trace: str = field(default="", compare=False)
    """What the message leaves out: the diff of the values or the snapshot, and the frames, innermost first."""

    @property
    def bad(self) -> bool:
        return self.status in ("failed", "error")

    @property
    def ran(self) -> bool:
        return self.status in ("passed", "failed")


@dataclass(frozen=True)
class Selection:
    ids: dict[str, str] = field(default_factory=dict)
    """The file of each test, or an empty string where that is not known."""
    files: list[str] = field(default_factory=list)
    known: list[str] = field(default_factory=list)
    """The tests in `files` that are not wanted, unless they are in `ids`."""
    most: int | None = None
    """How many other tests of the `files` are wanted."""
    one_failure_is_enough: bool = False
    skips_later_steps: bool = False

    @classmethod
    def of(cls, tests: Iterable[Outcome], files: Iterable[str] = ()) -> "Selection | None":
        """Select these tests. Return None if only the whole suite is sure to include them."""
        tests = list(tests)
        if any(test.status == "error" and not test.file for test in tests):
            return None
        whole = {*files, *(test.file for test in tests if test.status == "error")}
        return cls({test.id: test.file for test in tests if test.status != "error"}, sorted(whole))

    def save(self, reports: Path) -> None:
        (reports / "selection.json").write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, reports: Path) -> "Selection | None":
        path = reports / "selection.json"
        return cls(**json.loads(path.read_text())) if path.exists() else None


@dataclass
class Report:
    runners: list[str] = field(default_factory=list)
    tests: dict[str, Outcome] = field(default_factory=dict)
    fault: str = ""
    """The reason why the report is incomplete, if it is."""

    def add(self, test: Outcome, checkout: Path) -> None:
        """Add a test. If its teardown or a second environment reports it again, keep the worse outcome."""
        name, file, message = (id_of(s, checkout) for s in (test.id, test.file, test.message))
        trace = test.trace and id_of(test.trace.replace("file:///", "/"), checkout)[:LONGEST_TRACE]
        known = self.tests.get(name)
        if _SEVERITY[test.status] > (_SEVERITY[known.status] if known else -1):
            self.tests[name] = replace(test, id=name, file=file, message=message[:LONGEST_MESSAGE], trace=trace)

    def add_runner(self, runner: str) -> None:
        self.runners = sorted({*self.runners, runner})


def id_of(reported: str, checkout: Path) -> str:
    """Return what a runner reported, without secrets and without the checkout's own path."""
    return redact(reported).replace(f"{checkout}/", "")


def read(reports: Path, checkout: Path) -> tuple[Report, set[str]]:
    """Return all reports as one, and the files that the runners loaded."""
    report = Report()
    loaded = set()
    for path in sorted(reports.glob("*.jsonl")):
        runner = path.name.partition("-")[0]
        ended = False
        report.add_runner(runner)
        try:
            with path.open("rb") as file:
                while line := file.readline(8 << 20):
                    row = json.loads(line)
                    if ended := "end" in row:
                        loaded.update(row.get("loaded", []))
                    else:
                        report.add(Outcome(**row), checkout)
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError, OSError):
            report.fault = f"the report of {runner} is malformed"
        else:
            if not ended:
                report.fault = f"{runner} stopped before its report was complete"
    return report, loaded


def write(reports: Path, runner: str, tests: Iterable[Outcome], complete: bool) -> None:
    rows = [asdict(test) for test in tests]
    if complete:
        rows.append({"end": True})
    (reports / f"{runner}-{os.urandom(6).hex()}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def prepend(env: dict[str, str], name: str, value: str, separator: str) -> None:
    env[name] = separator.join(filter(None, [value, env.get(name)]))
