"""Lets the agent begin a plan's next step on the candidate of this one, while that is still being judged."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Self

from dietrich.base.errors import DietrichError
from dietrich.base.signals import InnerCancel
from dietrich.checkouts import outside
from dietrich.judge.gate_result import GateResult
from dietrich.model.events import Kind
from dietrich.model.run import RunRecord
from dietrich.project import Project
from dietrich.run import stops
from dietrich.run.attempt.assignment import Assignment
from dietrich.run.context import Context, open_run
from dietrich.run.finish import finish
from dietrich.run.loop import TurnEnd, take_turn
from dietrich.run.plans import steps
from dietrich.run.watch import watching
from dietrich_adapters.process import Cancelled


class HeadStart:
    """It is only the agent's first turn. At the end of the `with` block that is stopped, and its work is kept."""

    def __init__(self, project: Project, unattended: bool) -> None:
        self._project = project
        self._unattended = unattended
        self._cancel = InnerCancel(project.cancel)
        self._thread = ThreadPoolExecutor(1)
        self._turn: Future[TurnEnd | None] | None = None
        self.outside_edits: Callable[[], list[str]] = list
        self._events_lock = threading.Lock()
        self._held_back: list[tuple[Kind, str]] | None = []
        """The events are shown once the step before has ended."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stop()

    def _stop(self) -> None:
        self._cancel.set()
        self._thread.shutdown()

    def begin(self, context: Context, so_far: GateResult) -> None:
        record = context.record
        later = [step for step in context.project.ledger.plan(record).after(record) if step.is_open]
        if later and not self._turn and not so_far.verdict.blocking and _leaves_room(context):
            pending = replace(context.assignment, record=record.but(verdict=so_far.verdict))
            origin = context.base.origin
            self.outside_edits = partial(outside.edited_since, origin, outside.stamps_of(origin), time.time_ns())
            context.base.runner.stop_other_work = self._stop
            self._turn = self._thread.submit(self._take_turn, pending, later[0])

    def wait(self) -> TurnEnd | None:
        """Return the turn, unless none was begun or it was cut short."""
        with self._events_lock:
            for event in self._held_back or []:
                self._project.emit(*event)
            self._held_back = None
        return self._turn.result() if self._turn else None

    def _emit(self, kind: Kind, words: str) -> None:
        with self._events_lock:
            if self._held_back is None:
                self._project.emit(kind, words)
            else:
                self._held_back.append((kind, words))

    def _take_turn(self, pending: Assignment, step: RunRecord) -> TurnEnd | None:
        """If the turn cannot be taken now, the step takes it later and reports the fault."""
        before = pending.record
        project = replace(self._project, emit=self._emit, cancel=self._cancel)
        step = step.but(settings=pending.project.settings.but(include_dirty=False))
        with suppress(DietrichError), open_run(project, step, unattended=self._unattended) as opened:
            context = replace(opened, pending=pending)
            state = context.state
            if state.record.state != "queued" or state.record.round or state.record.is_ahead:
                return None
            state.take_options_of(before)
            state.follow(step.branch, step.continues_own_branch, pending.contract.steering)
            subject = before.message.subject or before.number
            state.start_ahead(project.repo.keep(step.ref("start"), before.tree, before.parent, subject))
            steps.announce(context)
            with suppress(Cancelled), watching(context.project, step.number):
                return take_turn(context)
            if project.ledger.is_asked_to_pause(step.number):
                finish(context, stops.PAUSED)
        return None


def _leaves_room(context: Context) -> bool:
    """The agent's own test runs must not disturb the gate's, and its brief must hold no failure that is fixed now."""
    contract = context.state.contract
    baselines = context.base.baselines()
    failures = {name for before in baselines if not before.result.clean for name in before.result.failure_names}
    is_as_before = failures <= set(contract.unrelated_failures) and not any(before.no_tests for before in baselines)
    return is_as_before and context.base.runner.may_overlap and not context.project.settings.has_budget
