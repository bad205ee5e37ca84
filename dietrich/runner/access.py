"""Learns from the base, which is the user's own code, the least that its tests need in the sandbox."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import get_args

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.checkouts.confinement import NETWORK, WITHOUT_A_SANDBOX, Confinement, Grant, GrantKind, NotConfinable
from dietrich.checkouts.origin import Origin
from dietrich.model.result import Result
from dietrich.runner.cache import Cache
from dietrich.runner.job import Job
from dietrich_adapters.ecosystems.reports.results import Outcome, Selection

TRIES = 3
"""A test must fail so often without something before it is said to need that, because it may be flaky."""
MOST_LESSONS = 5
LEAST_PATIENCE = 5
FIRST_PORT_HANDED_OUT = 32768
_PORT_IS_TAKEN = re.compile(r"(?i)EADDRINUSE|address already in use")
Passes = dict[str, Outcome | None]
"""The tests that have passed. A whole command that has passed stands there too, with no outcome."""


@dataclass(frozen=True)
class Learning:
    origin: Origin
    cache: Cache
    run: Callable[[Job, bool], Result]
    remember: Callable[[Job, Result], None]
    job: Job
    """It runs a whole suite or check on the base."""

    def result(self, fresh: bool) -> Result:
        """Return the job's result with all that it needs. A skipped test may need something too."""
        for _ in range(MOST_LESSONS):
            try:
                result = self.run(self.job, fresh)
            except Inconclusive as error:
                if error.rule != "setup" or not self._learn(Result(self.job.command, 1, error.detail)):
                    raise
            else:
                if (result.clean and not result.count("skipped")) or result.found_no_tests or not self._learn(result):
                    return result
            fresh = True
        return self.run(self.job, fresh)

    def watch_the_ports(self) -> bool:
        """Run the job once with the ports of the user's servers, and see which it tries. Tell whether that counts.

        Without its database, a suite may wait for minutes before it fails.
        """
        present = self.origin.confinement
        if not present or NETWORK in present.grants or not (ports := _lasting(present.closed_ports())):
            return False
        key = self.cache.key("has had its ports watched", self.job.command, self.job.carry, ports)
        if self.cache.get(key) or not present.sandbox.has_own_network:
            return False
        self.cache.put(key, "yes")
        tried: set[int] = set()
        began = time.monotonic()
        try:
            result = self.run(replace(self.job, confinement=replace(present.granting(ports), tried_ports=tried)), True)
        except Inconclusive:  # The usual run meets the same fault, and may learn from it.
            return False
        if wanted := [grant for grant in ports if int(grant.name) in tried]:
            trial = replace(self.job, timeout=self._patience(began), purpose="to see what it needs in the sandbox")
            if not _without(_passes(self.job, result), self._try(trial, present)):
                return False
            self.origin.learn(wanted)
        if _PORT_IS_TAKEN.search(result.all_output):  # Its own server would have had that port.
            return False
        self.remember(self.job, result)
        return True

    def _patience(self, began: float) -> float:
        """A test may wait for minutes for a server that it cannot reach."""
        return min(3 * (time.monotonic() - began) + LEAST_PATIENCE, self.origin.settings.test_timeout)

    def _learn(self, result: Result) -> bool:
        """Return whether another run would fare better."""
        if not (present := self.origin.confinement):
            return False
        possible = present.possible_grants()
        unpassed = [test for test in result.tests.values() if test.status != "passed"]
        names = sorted(test.id for test in unpassed)
        key = self.cache.key("needs no more", self.job.command, self.job.carry, result.clean, names, _lasting(possible))
        if self.cache.get(key):
            return False
        trial = replace(self.job, purpose="to see what it needs in the sandbox")
        if result.can_select and not result.is_cut_short:
            whole_files = [test.file for test in unpassed if test.id == test.file]
            trial = replace(trial, only=Selection.of(unpassed, whole_files))
        known = _passes(self.job, result)
        began = time.monotonic()
        gained = _without(self._try(trial, present.granting(possible)), known)
        if needed := self._needed(replace(trial, timeout=self._patience(began)), present, possible, gained):
            self.origin.learn(needed)
            return True
        if gained and not result.ran_tests:  # The trial has filled the cache, as by downloading a package manager.
            return True
        if self._does_without_sandbox(trial, present, known, result):
            return True
        self.cache.put(key, "yes")
        return False

    def _try(self, job: Job, confinement: Confinement | None) -> Passes:
        try:
            return _passes(job, self.run(replace(job, confinement=confinement), True))
        except Inconclusive as error:
            if error.disk_is_full:
                raise
            return {}

    def _never_passing(self, job: Job, confinement: Confinement, passes: Passes) -> Passes:
        """A test may have passed in a trial only by luck, or because it ran apart from the others."""
        for _ in range(TRIES):
            passes = passes and _without(passes, self._try(job, confinement))
        return passes

    def _needed(self, trial: Job, present: Confinement, possible: list[Grant], gained: Passes) -> set[Grant]:
        """Learn from one test, because each may wait long for what it lacks. The others get further lessons."""
        while gained:
            name, test = next(iter(gained.items()))
            alone = trial.narrowed_to([test]) if test else trial
            probe = alone if alone == trial or name in self._try(alone, present.granting(possible)) else trial
            if self._never_passing(probe, present, {name: test}):
                return self._least(probe, present, possible, name)
            gained = self._never_passing(trial, present, _without(gained, {name: test}))
        return set()

    def _least(self, probe: Job, present: Confinement, possible: list[Grant], name: str) -> set[Grant]:
        """Take away all that this test can do without."""
        needed = set(possible)

        def take_away(group: list[Grant]) -> None:
            rest = needed.difference(group)
            if group and rest and name in self._try(probe, present.granting(rest)):
                needed.difference_update(group)
            elif len(group) > 1:
                take_away(group[: len(group) // 2])
                take_away(group[len(group) // 2 :])

        for kind in get_args(GrantKind):
            take_away([grant for grant in possible if grant.kind == kind])
        return needed

    def _does_without_sandbox(self, trial: Job, present: Confinement, known: Passes, result: Result) -> bool:
        """If tests pass only outside the sandbox, the user decides. Only their own commits are tried there.

        The base of an amendment or of an order may be a pull request's head, which they have not checked out.
        """
        origin = self.origin
        if origin.settings.sandbox or not origin.head:
            return False
        if not (own := origin.repo.shared_with_head(origin.head)):
            return False
        trial = trial.on(origin.repo.tree_of(own))
        outside = replace(trial, purpose="to see whether it passes outside the sandbox")
        cured = self._never_passing(trial, present, _without(self._try(outside, None), known))
        if not (names := cured and [name for name in self._try(outside, None) if name in cured]):
            return False
        cause = f"This passes only outside the sandbox, even before the change: {text.some(names, 3)}."
        remedy = f"Name what it needs in `sandbox-writable` or `sandbox-readable`, or {WITHOUT_A_SANDBOX}."
        origin.do_without_sandbox(NotConfinable("suite", cause, remedy, text.clip(result.all_output, 2000)))
        return True


def _lasting(grants: list[Grant]) -> list[Grant]:
    return [grant for grant in grants if grant.kind != "port" or int(grant.name) < FIRST_PORT_HANDED_OUT]


def _passes(job: Job, result: Result) -> Passes:
    passes: Passes = {test.id: test for test in result.passed}
    return passes | {job.command: None} if result.clean and not job.only else passes


def _without(passes: Passes, others: Passes) -> Passes:
    return {name: test for name, test in passes.items() if name not in others}
