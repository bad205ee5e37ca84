"""A `Runner` that starts nothing. A table of small functions says how each test behaves. Git stays real."""

import threading
import time
from collections import Counter
from typing import NamedTuple

from dietrich.checkouts.origin import Origin
from dietrich.checkouts.pool import Pool
from dietrich.judge import gate, gate_result
from dietrich.model.events import ignore
from dietrich.model.result import Result
from dietrich.runner.cache import Cache
from dietrich.runner.runner import Runner
from dietrich.suites.base import Base
from dietrich.suites.survey import Survey
from dietrich_adapters.ecosystems.reports.lines import Lines
from dietrich_adapters.ecosystems.reports.results import Outcome
from kit.candidates import candidate

SOURCE = "till.py"
OLD = "def total(price, count):\n    return price * count\n"
NEW = "def total(price, count):\n    return count * price + 0\n"


class Moment(NamedTuple):
    """All that a test of the table can depend on."""

    source: str
    earlier: list[str]
    """The tests that have run before it in this process."""
    is_recorded: bool
    number: int
    """How often it has run on this source before."""
    is_crowded: bool = False
    """Another job is running."""

    @property
    def is_new(self):
        return self.source != OLD


class Store(dict):
    def put(self, key, record):
        self[key] = record


class TableRunner(Runner):
    """Each entry of the table is a test's id, with a function of the `Moment` that tells whether it passes."""

    def __init__(self, origin, table, seconds):
        super().__init__(QuickCache(origin), Pool(), origin.repo.common_dir, ignore)
        self.table = table
        self.seconds = seconds
        self.jobs = []
        self.failures_seen = set()
        self._numbers = Counter()
        self._running = []

    def _execute(self, job, cancel):
        if job.is_tool:
            return Result(job.command)
        self._running.append(job)
        try:
            return self._look_up(job)
        finally:
            self._running.remove(job)

    def _look_up(self, job):
        self.jobs.append(job)
        if self.origin.settings.parallel_tests:
            time.sleep(0.005)
        is_crowded = len(self._running) > 1
        files = self.origin.repo.files(job.tree)
        source = self.origin.repo.blobs([files[SOURCE].id])[0].decode()
        tests = {}
        for name, passes in self.table.items():
            file = name.partition("::")[0]
            if file in files and (not job.only or name in job.only.ids or file in job.only.files):
                moment = Moment(source, list(tests), bool(job.record), self._numbers[name, source], is_crowded)
                self._numbers[name, source] += 1
                status = "passed" if passes(moment) else "failed"
                tests[name] = Outcome(name, status, file, seconds=self.seconds.get(name, 0.001))
        failed = {name for name, test in tests.items() if test.bad}
        self.failures_seen |= failed if source == NEW else set()
        return Result(
            job.command,
            code=int(bool(failed)),
            seconds=sum(test.seconds for test in tests.values()),
            runners=["pytest"],
            tests=tests,
            ended_at=time.time(),
            lines={path: Lines({2: frozenset(tests)}) for path in job.record},
            watched=list(job.record),
            has_recorder=bool(job.record),
        )


class QuickCache(Cache):
    """The programs and packages of this machine play no part in a table."""

    def key(self, *parts):
        return repr(parts)


def base_with(change, table, seconds=(), store=None):
    origin = Origin(change.old.repo, change.settings, "", None, change.old.tree, store or Store(), threading.Event())
    return Base(TableRunner(origin, table, dict(seconds)), Survey(change.old))


def change_of_source(repo, added_files=(), contract=None, **settings):
    base = {SOURCE: OLD, "test_till.py": "", "test_other.py": ""}
    return candidate(repo, base, {SOURCE: NEW} | dict.fromkeys(added_files, ""), contract, test="pytest", **settings)


def verdict(change, base):
    kept = gate_result.kept(base.runner.cache, change.new.tree, change.contract)
    return (kept or gate.run_gate(base, change.new.tree, change.contract)).verdict
