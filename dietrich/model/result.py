"""What one run of one command on one tree showed."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field, fields
from functools import cached_property, reduce
from operator import and_, attrgetter
from typing import Self

from dietrich.base import text
from dietrich.model.verdict import Checked
from dietrich_adapters.ecosystems.registry import diagnose, of_runners
from dietrich_adapters.ecosystems.reports.lines import Lines
from dietrich_adapters.ecosystems.reports.results import Outcome
from dietrich_adapters.secrets import scrub

_KILLED = (130, 134, 137, 139, 143)
_FIELDS_OF_TEST = attrgetter(*(column.name for column in fields(Outcome)))  # `astuple` would copy each value.
_VOLATILE_DETAIL = re.compile(
    r"0x[0-9a-fA-F]+|(?<![\w.])/[^\s'\":]+|\d{4}-\d\d-\d\d[T ][\d:.]+|\b\d\d:\d\d:\d\d[.\d]*"
    r"|\b\d+(\.\d+)? ?(ms|s|µs|ns|sec|seconds)\b|(?<=[a-z]):\d+(:\d+)?|\bline \d+|(?<=' \()\d+(?=\))|goroutine \d+"
    r"|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|(?<=id=')\d+|\b1\d{9}\.\d+|datetime\([\d, ]{15,}\)|\(cached\)"
)
_UNREACHABLE = re.compile(
    r"(?i)connection refused|ECONNREFUSED|(could not|couldn't|cannot|can't|failed to|unable to) connect to"
    r"|failure in name resolution|name or service not known|\bENOTFOUND\b|EAI_AGAIN|network is unreachable|no such host"
    r"|connection to server .* failed|Error \d+ connecting to"
)
_NO_INTERNET = re.compile(
    r"(?i)failure in name resolution|name or service not known|\bENOTFOUND\b|EAI_AGAIN|network is unreachable"
    r"|no such host|nodename nor servname|could not resolve host"
)
_HOST_WITHOUT_DOMAIN = re.compile(
    r"""(host=|host name |host: |ENOTFOUND |EAI_AGAIN |lookup |connecting to )["']?[\w-]+(?![\w.-])"""
)


def needs_internet(output: str) -> bool:
    """A name without a domain, such as `db`, is that of a local service."""
    return bool(_NO_INTERNET.search(output)) and not _HOST_WITHOUT_DOMAIN.search(output)


def unreachable_service(output: str) -> str:
    """Return the line that says that a server does not answer, or an empty string."""
    return next((text.one_line(line, 200) for line in output.splitlines() if _UNREACHABLE.search(line)), "").rstrip(".")


def without_volatile_details(message: str) -> str:
    """Remove addresses, paths, line numbers and times."""
    return " ".join(_VOLATILE_DETAIL.sub("", message).split())


def is_same_failure(message: str, other: str) -> bool:
    return without_volatile_details(message) == without_volatile_details(other)


def varies_alike(message: str, samples: list[str]) -> bool:
    """Tell whether a message differs from these messages of one failure no more than they differ from each other."""
    words, *sampled = (Counter(re.findall(r"\w+", without_volatile_details(said))) for said in (message, *samples))
    steady = reduce(and_, sampled)
    most_varying = max((sample - steady).total() for sample in sampled)
    return bool(most_varying) and steady <= words and (words - steady).total() <= most_varying


@dataclass(frozen=True)
class Result:
    command: str
    code: int = 0
    output: str = ""
    seconds: float = 0.0
    timed_out: bool = False
    leftovers: int = 0
    """The number of processes that the command left running."""
    runners: list[str] = field(default_factory=list)
    """The test runners that wrote a report. An unknown runner writes none."""
    fault: str = ""
    """Why the report is not complete."""
    touched: list[str] = field(default_factory=list)
    """The tracked files that the command changed."""
    created: list[str] = field(default_factory=list)
    """The new files that the command left, and that git does not ignore."""
    has_written: bool = True
    """The command may have written a file, even one that git ignores."""
    tests: dict[str, Outcome] = field(default_factory=dict)
    printed: int = 0
    """The size of the whole output, in bytes."""
    cached: bool = False
    ended_at: float = 0.0
    asked_git: bool = False
    """The command ran git in the checkout."""
    failed_installs: list[str] = field(default_factory=list)
    """The commands that failed to install what the user's own packages lack."""
    failed_builds: dict[str, str] = field(default_factory=dict)
    """The commands that failed to build the project's extensions, each with its output."""
    left_behind: list[str] = field(default_factory=list)
    """The binaries that were not carried because they were built from other source, and that nothing built anew."""
    lines: dict[str, Lines] = field(default_factory=dict)
    """Which lines ran, for each changed source file of which that is known."""
    watched: list[str] = field(default_factory=list)
    """The files of which that was asked."""
    has_recorder: bool = False
    """Something was added to the run in order to record lines."""
    is_unconfirmed: bool = False
    """It went wrong while another job was running, which may be the cause."""
    failed_in_company: list[str] = field(default_factory=list)
    """The tests that failed so in an earlier run, and have not in this one."""

    @cached_property
    def failures(self) -> dict[str, Outcome]:
        return {name: test for name, test in self.tests.items() if test.bad}

    @property
    def failure_names(self) -> list[str]:
        """The names under which its failure is set aside: those of the failing tests, or else the command."""
        return list(self.failures) or [self.command]

    @property
    def passed(self) -> list[Outcome]:
        return [test for test in self.tests.values() if test.status == "passed"]

    def fails_alike(self, test: Outcome) -> bool:
        """Tell whether a test that failed in another run fails in this one too, and with the same message."""
        return test.id in self.failures and is_same_failure(self.failures[test.id].message, test.message)

    @property
    def all_output(self) -> str:
        return "\n".join([self.output, *(test.message for test in self.failures.values())])

    @property
    def unreachable_service(self) -> str:
        return unreachable_service(self.all_output)

    @property
    def lacks_network(self) -> bool:
        return bool(self.unreachable_service or diagnose(self.all_output, "network"))

    def count(self, *statuses: str) -> int:
        return sum(test.status in statuses for test in self.tests.values())

    @property
    def ran_tests(self) -> bool:
        return self.count("passed", "failed") > 0

    @property
    def clean(self) -> bool:
        """Nothing went wrong. That alone is not green, because no test may have run."""
        return not (self.code or self.timed_out or self.fault or self.failures)

    @property
    def was_killed(self) -> bool:
        return self.code < 0 or self.code in _KILLED

    @property
    def is_cacheable(self) -> bool:
        """A failure is not, because its cause may pass. Neither is a result that may rest on the user's branches."""
        return self.clean and not (self.failed_installs or self.failed_builds or self.asked_git)

    @property
    def has_lasting_failures(self) -> bool:
        """Single tests failed, and not for want of a service. Such a result may be kept, to serve as a baseline."""
        waits_for_service = self.unreachable_service and not needs_internet(self.all_output)
        is_unsure = self.is_cut_short or self.failed_installs or self.failed_builds or self.asked_git
        return self.ran_tests and bool(self.failures) and not (waits_for_service or is_unsure)

    @property
    def found_no_tests(self) -> bool:
        return bool(self.runners) and not (self.ran_tests or self.failures or self.fault or self.timed_out)

    @property
    def is_cut_short(self) -> bool:
        """It went wrong in a way that no failing test explains."""
        return not self.clean and not self.found_no_tests and bool(self.timed_out or self.fault or not self.failures)

    @property
    def can_select(self) -> bool:
        """All of its runners can run some of their tests alone."""
        return bool(self.runners) and all(of_runners([runner]).runners.get(runner) for runner in self.runners)

    @property
    def program_missing(self) -> bool:
        started = self.ran_tests or self.timed_out or not self.code
        return not started and (self.code in (126, 127) or bool(diagnose(self.output, "missing-program")))

    @property
    def tally(self) -> str:
        if self.timed_out:
            return "timed out"
        labels = {"passed": "passed", "failed": "failed", "skipped": "skipped", "error": "could not be loaded"}
        counts = [f"{number:,} {label}" for status, label in labels.items() if (number := self.count(status))]
        return ", ".join(counts) or ("no test ran" if self.runners else f"exit {self.code}")

    def summary(self, label: str = "") -> Checked:
        return Checked(what=f"{label or f'`{self.command}`'}: {self.tally}", seconds=self.seconds, cached=self.cached)

    def dump(self) -> str:
        """The command is left out, because it may hold a secret. Whoever asks for the result knows it."""
        plain = {column.name: getattr(self, column.name) for column in fields(self) if column.name != "command"}
        tests = list(map(_FIELDS_OF_TEST, self.tests.values()))
        lines = {path: of_file.dump() for path, of_file in self.lines.items()}
        return json.dumps(plain | {"output": scrub(self.output), "tests": tests, "lines": lines, "cached": True})

    @classmethod
    def load(cls, record: str, command: str) -> Self:
        plain = json.loads(record)
        tests = {row[0]: Outcome(*row) for row in plain["tests"]}
        lines = {path: Lines.load(of_file) for path, of_file in plain["lines"].items()}
        return cls(command, **plain | {"tests": tests, "lines": lines})
