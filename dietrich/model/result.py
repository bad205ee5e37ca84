"""What one run of a command on one tree showed."""

import json
import re
from dataclasses import astuple, dataclass, field, fields
from functools import cached_property
from typing import Self

from dietrich_adapters.runners.report import Outcome

_PROGRAM_MISSING = re.compile(
    r"command not found|: not found$|No rule to make target|Missing script|\] Error 127|Failed to spawn"
    r"|^\S*python[\d.]*: No module named|unrecognized arguments|^make: \S+ No such file|^env: .*No such file",
    re.MULTILINE,
)
_PASSING_DETAIL = re.compile(
    r"0x[0-9a-fA-F]+|(?<![\w.])/[^\s'\":]+|\d{4}-\d\d-\d\d[T ][\d:.]+|\b\d\d:\d\d:\d\d[.\d]*"
    r"|\b\d+(\.\d+)? ?(ms|s|µs|ns|sec|seconds)\b|(?<=[a-z]):\d+(:\d+)?|\bline \d+|(?<=' \()\d+(?=\))|goroutine \d+"
    r"|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|(?<=id=')\d+|\b1\d{9}\.\d+|datetime\([\d, ]{15,}\)|\(cached\)"
)


TOOK = re.compile(r" \((cached|[\d.]+ s)\)$")
"""The end of a summary."""


def normalize_failure(message: str) -> str:
    """A failure without its addresses, paths, line numbers and times."""
    return " ".join(_PASSING_DETAIL.sub("", message).split())


@dataclass
class Result:
    command: str
    code: int = 0
    output: str = ""
    seconds: float = 0.0
    timed_out: bool = False
    leftovers: int = 0
    runners: list[str] = field(default_factory=list)
    """Those that wrote a report. None did for an unknown runner."""
    fault: str = ""
    touched: list[str] = field(default_factory=list)
    """Tracked files that the command changed."""
    tests: dict[str, Outcome] = field(default_factory=dict)
    printed: int = 0
    cached: bool = False

    @cached_property
    def failures(self) -> dict[str, Outcome]:
        return {name: test for name, test in self.tests.items() if test.bad}

    def count(self, *statuses: str) -> int:
        return sum(test.status in statuses for test in self.tests.values())

    @property
    def ran_tests(self) -> bool:
        return self.count("passed", "failed") > 0

    @property
    def clean(self) -> bool:
        """Nothing went wrong. That alone is not green: no test may have run."""
        return not (self.code or self.timed_out or self.fault or self.failures)

    @property
    def is_lasting(self) -> bool:
        """Fit for the cache. A failure that no test explains is more likely the machine's than the tree's."""
        return self.clean or (self.ran_tests and bool(self.failures) and not self.timed_out and not self.fault)

    @property
    def found_no_tests(self) -> bool:
        return bool(self.runners) and not (self.ran_tests or self.failures or self.fault or self.timed_out)

    @property
    def program_missing(self) -> bool:
        started = self.ran_tests or self.timed_out or not self.code
        return not started and (self.code in (126, 127) or bool(_PROGRAM_MISSING.search(self.output)))

    @property
    def tally(self) -> str:
        counts = [f"{n:,} {status}" for status in ("passed", "failed", "skipped") if (n := self.count(status))]
        counts += [f"{n} could not be loaded"] if (n := self.count("error")) else []
        without = "no test ran" if self.runners else f"exit {self.code}"
        return "timed out" if self.timed_out else ", ".join(counts) or without

    def summary(self, of: str = "") -> str:
        took = "cached" if self.cached else f"{self.seconds:.1f} s"
        return f"{of or f'`{self.command}`'}: {self.tally} ({took})"

    def dump(self) -> str:
        plain = {f.name: getattr(self, f.name) for f in fields(self)}
        return json.dumps(plain | {"tests": [astuple(test) for test in self.tests.values()], "cached": True})

    @classmethod
    def load(cls, record: str) -> Self:
        plain = json.loads(record)
        return cls(**plain | {"tests": {row[0]: Outcome(*row) for row in plain["tests"]}})
