"""Runs jobs, each in a clean checkout, and remembers their results."""

import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.checkouts import carry, leftovers
from dietrich.checkouts.checkout import Checkout
from dietrich.checkouts.confinement import Confinement
from dietrich.checkouts.pool import Pool
from dietrich.model.events import Emit
from dietrich.model.result import Result
from dietrich.runner import reports
from dietrich.runner.access import Learning
from dietrich.runner.background import Background
from dietrich.runner.bytecode import Bytecode
from dietrich.runner.cache import Cache
from dietrich.runner.job import Job
from dietrich.runner.turns import MOST_AT_ONCE, Turns
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS
from dietrich_adapters.ecosystems.shell_lines import folder_of
from dietrich_adapters.process import Cancelled
from dietrich_adapters.secrets import scrub

TRIES_ALONE = 2
_OFFLINE = {name: value for ecosystem in ECOSYSTEMS for name, value in ecosystem.offline.items()}
_NO_WRAPPING = {"COLUMNS": "900"}  # Where a message is wrapped would depend on its line number.


class Runner:
    """Several threads may call it."""

    def __init__(self, cache: Cache, pool: Pool, lock_folder: Path, emit: Emit) -> None:
        self.origin = cache.origin
        self.cache = cache
        self.pool = pool
        self._turns = Turns(None if self.origin.settings.parallel_tests else lock_folder / "suite")
        self._background: Background | None = None
        self.stop_other_work: Callable[[], None] | None = None
        """Whoever starts work beside the jobs, such as an agent, sets this to a function that ends it."""
        self._emit = emit
        self._results: dict[str, Result] = {}
        self._unstorable: set[str] = set()
        """The keys of the jobs whose passes are not stored. A pass after a failure does not take a key out."""
        self._irreproducible: set[str] = set()
        self.cancelled: list[tuple[Job, float]] = []
        """The jobs that were cancelled, each with the seconds that it had run."""

    def job(self, tree: str, command: str, carry: tuple[str, ...] = ()) -> Job:
        """Return the job for a command as it is written in the settings, the contract or the survey."""
        return Job(tree, folder_of(command, self.origin.folder), command, carry=carry)

    def run(self, job: Job, fresh: bool = False) -> Result:
        """Return the job's known result, unless `fresh` is set or there is none. A started job counts as fresh."""
        if job.is_whole_suite and job.tree == self.origin.base and self.origin.confinement:
            learning = Learning(self.origin, self.cache, self._run, self._remember, job)
            has_just_run = not self.known(job) and learning.watch_the_ports()
            return learning.result(fresh and not has_just_run)
        return self._run(job, fresh)

    def _run(self, job: Job, fresh: bool) -> Result:
        try:
            started = self._background.take(job) if self._background else None
            result = started or self._in_turn(job, self.origin.cancel, fresh)
        except Inconclusive:
            if not self._background:
                raise
            return self._alone(job)  # Another job may have been in the way of an install or a service.
        return self._confirmed(job, result) if result.is_unconfirmed and not job.may_fail else result

    def _in_turn(self, job: Job, cancel: threading.Event, fresh: bool = False, alone: bool = False) -> Result:
        if not fresh and (known := self.known(job)):
            return known
        with self._turns.take(not alone and self._may_overlap(self._confinement_of(job)), cancel) as turn:
            if not fresh and (known := self.known(job)):
                return known  # Whoever held the lock has run just this.
            self._emit("action", self._label(job, fresh))
            result = self._execute(job, cancel)
            if (turn.had_company or self.stop_other_work) and _may_come_from_load(job, result):
                return replace(result, is_unconfirmed=True)
            self._remember(job, result)
        return result

    def _alone(self, job: Job) -> Result:
        if self.stop_other_work:
            self.stop_other_work()
            self.stop_other_work = None
        job = replace(job, purpose="again, with no other job beside it")
        return self._in_turn(job, self.origin.cancel, fresh=True, alone=True)

    def _confirmed(self, job: Job, result: Result) -> Result:
        """What has failed beside other work must fail alike alone, or on the base. Otherwise the job is repeated."""
        before = self.known(replace(job, tree=self.origin.base, only=None, record={}))
        unseen = [test for test in result.failures.values() if not (before and before.fails_alike(test))]
        for _ in range(TRIES_ALONE if result.can_select and not result.is_cut_short else 0):
            if unseen and (narrowed := job.narrowed_to(unseen)).only:
                unseen = list(filterfalse(self._alone(narrowed).fails_alike, unseen))
        if result.failures and not unseen and not result.is_cut_short:
            result = replace(result, is_unconfirmed=False)
            self._remember(job, result)
            return result
        self._irreproducible.add(job.tree)
        self._unstorable.add(self.cache.key_of(job))
        again = self._alone(job)
        return replace(again, failed_in_company=[name for name in result.failures if name not in again.failures])

    @property
    def may_overlap(self) -> bool:
        """Suites often share ports and databases, so they must be kept apart, or the user must allow it."""
        return self._may_overlap(self.origin.confinement)

    def _may_overlap(self, confinement: Confinement | None) -> bool:
        return self.origin.settings.parallel_tests or bool(confinement and confinement.keeps_jobs_apart)

    @contextmanager
    def side_by_side(self) -> Iterator[None]:
        """In this block jobs use all cores. Those that were started and never asked for are stopped at its end."""
        self._background = Background(self._in_turn, self.origin.cancel)
        try:
            yield
        finally:
            self._background.stop()
            self._background = None

    def start(self, job: Job) -> None:
        """Begin a job whose result `run` will be asked for. Outside `side_by_side` this does nothing."""
        if self._background:
            self._background.start(job)

    def stop_started_jobs(self) -> None:
        if self._background:
            self._background.stop()
            self._background = Background(self._in_turn, self.origin.cancel)

    def run_all(self, jobs: Sequence[Job]) -> list[Result]:
        """The jobs run at the same time if `parallel-tests` allows that, or if they have been started."""
        if len(jobs) < 2 or not self.origin.settings.parallel_tests:
            return [self.run(job) for job in jobs]
        with ThreadPoolExecutor(MOST_AT_ONCE) as threads:
            return list(threads.map(self.run, jobs))

    def known(self, job: Job) -> Result | None:
        """A result with the lines of further files serves too. So a candidate's run is the next change's baseline."""
        if not job.is_whole_suite:
            return None
        key = self.cache.key_of(job)
        if key not in self._results and (record := self.cache.get(key)):
            stored = Result.load(record, job.command)
            if stored.clean or job.tree == self.origin.base:  # Only the base's failures are confirmed one by one.
                self._results[key] = stored
        known = self._results.get(key)
        if not known or not job.record.keys() <= set(known.watched):
            return None
        return replace(known, lines={path: lines for path, lines in known.lines.items() if path in job.record})

    def forget_failures(self) -> None:
        """Their causes may have gone since."""
        self._results = {key: result for key, result in self._results.items() if result.clean}

    def is_reproducible(self, tree: str) -> bool:
        """Tell whether all results on this tree rest only on the tree, the settings and the user's packages."""
        return tree not in self._irreproducible

    def _confinement_of(self, job: Job) -> Confinement | None:
        return self.origin.confinement if job.confinement == "usual" else job.confinement

    def _execute(self, job: Job, cancel: threading.Event) -> Result:
        leftovers.stop_those_of_killed_commands()
        with self.pool.for_tests(self.origin, self._confinement_of(job), cancel) as checkout:
            checkout.load(job.tree, job.carry)
            began = time.monotonic()
            try:
                result = _run_tool(checkout, job) if job.is_tool else self._run_tests(checkout, job)
            except Cancelled:
                if self.origin.cancel.is_set():
                    self.cancelled.append((job, time.monotonic() - began))
                raise
            if job.inputs:  # Such a tool works on its inputs alone.
                checkout.still_holds = (job.tree, job.carry)
        return result

    def _run_tests(self, checkout: Checkout, job: Job) -> Result:
        compiled = Bytecode(self.cache, checkout, job)
        compiled.restore()
        began = time.time_ns()
        result = reports.run(checkout, job)
        if job.is_whole_suite and job.tree == self.origin.base:
            compiled.keep(began)
        return result

    def _remember(self, job: Job, result: Result) -> None:
        if not job.is_whole_suite:
            return
        key = self.cache.key_of(job)
        self._results[key] = result
        # The output may show a carried file of the user's, whose values the filter for secrets does not know.
        may_hold_secrets = not all(carry.is_generated(self.origin.repo.root, glob) for glob in job.carry)
        if not result.is_cacheable or may_hold_secrets:
            self._unstorable.add(key)
        if not result.is_cacheable or job.carry:
            self._irreproducible.add(job.tree)
        is_baseline = (
            result.has_lasting_failures and not may_hold_secrets and scrub(result.all_output) == result.all_output
        )
        self.cache.put(key, result.dump() if is_baseline or key not in self._unstorable else None)

    def _label(self, job: Job, is_repeated: bool) -> str:
        if job.inputs:
            return job.purpose
        details = [job.purpose] if job.purpose else []
        if job.only and not job.purpose:
            details.append(text.count(len(job.only.ids), "test") if job.only.ids else "some tests")
        if is_repeated and not job.purpose:
            details.append("again, to confirm the result")
        if job.tree == self.origin.base:
            details.append("on the base")
        return f"{job.command} ({', '.join(details)})" if details else job.command


def _may_come_from_load(job: Job, result: Result) -> bool:
    """A linter's complaints do not, but it may run out of time or be killed for want of memory."""
    return (result.timed_out or result.was_killed) if job.is_tool else not result.clean


def _run_tool(checkout: Checkout, job: Job) -> Result:
    """Run a tool that only reads code, such as a parser or a linter. All package managers are kept offline."""
    env = {**checkout.env_in(job.folder), **_OFFLINE, **_NO_WRAPPING, **job.variables}
    untracked = [] if job.inputs else checkout.worktree.untracked("--directory")
    with tempfile.TemporaryDirectory(prefix="dietrich-") as folder:
        for name, content in job.inputs.items():
            file = Path(folder, name)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        if job.inputs:
            env |= {"DIETRICH_INPUTS": folder, "CHECKOUT": str(checkout.path)}
        with checkout.launcher(checkout.confinement, Path(folder)) as launcher:
            done = launcher.run(job.command, checkout.cwd, env, timeout=job.timeout)
    output = text.COLOUR.sub("", done.long_output).replace(f"{checkout.path}/", "/").replace(f"{folder}/", "")
    result = Result(job.command, done.code, output, done.seconds, timed_out=done.ending != "exit")
    if job.inputs:
        return result
    touched = checkout.worktree.modified()
    has_written = bool(touched or checkout.worktree.untracked("--directory") != untracked)
    return replace(result, touched=touched, has_written=has_written)
