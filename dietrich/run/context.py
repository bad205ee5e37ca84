"""Opens a run for this process, and gives the steps of the run all that they work with."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Protocol

from dietrich import config
from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich.base.locks import locked
from dietrich.checkouts import slots
from dietrich.checkouts.checkout import Checkout
from dietrich.git.targets import Target
from dietrich.judge import Policy, judge
from dietrich.judge.gate_result import GateResult
from dietrich.ledger import Ledger
from dietrich.model.events import Event, Kind
from dietrich.model.intent import Intent
from dietrich.model.run import RunRecord
from dietrich.model.settings import Settings
from dietrich.model.verdict import Verdict
from dietrich.project import Project
from dietrich.run import pull_rules, stops
from dietrich.run.attempt import by_products, saving
from dietrich.run.attempt.assignment import Assignment
from dietrich.run.attempt.saving import Work
from dietrich.run.fallback import RunCaller
from dietrich.run.state import RunState
from dietrich.suites.base import Base
from dietrich.voice.context import PromptContext
from dietrich_adapters.secrets import scrub


@dataclass(frozen=True)
class Context:
    project: Project
    """It has the run's own settings, and its events go into the ledger too."""
    state: RunState
    caller: RunCaller
    pending: Assignment | None = None
    """The step before this one, while it is still being judged."""

    @property
    def record(self) -> RunRecord:
        return self.state.record

    @property
    def base(self) -> Base:
        return self.project.base(self.record.parent, self.record.base)

    @property
    def assignment(self) -> Assignment:
        """The run as it stands now."""
        return Assignment(
            self.project,
            self.base,
            self.record,
            self.state.contract,
            self.prompt_context,
            self.earlier_runs,
            self.later_steps,
            self.pending.baselines if self.pending else None,
        )

    @property
    def earlier_runs(self) -> list[RunRecord]:
        """The runs whose commits this one builds on."""
        stored = [run for run in map(self.project.ledger.stored, self.record.after) if run.stands]
        if not self.pending:
            return stored
        return [*(run for run in stored if run.number != self.pending.record.number), self.pending.record]

    @property
    def later_steps(self) -> list[str]:
        """The outcomes that the plan leaves to other runs."""
        plan = self.project.ledger.plan(self.record)
        if not self.record.number:  # A preview stores no runs.
            return [contract.outcome for contract in self.record.then]
        coming = [step.goal for step in plan.after(self.record) if step.is_open]
        return [*coming, *(contract.outcome for contract in plan.beyond_limit)]

    @cached_property
    def seconds_of_earlier_steps(self) -> float:
        return sum(step.seconds for step in self.project.ledger.plan(self.record).before(self.record))

    @cached_property
    def prompt_context(self) -> PromptContext:
        return PromptContext.of(self.project.settings, self.project.repo, self.project.emit)


class NextStep(Protocol):
    """Its agent may work while a run is judged."""

    def begin(self, context: Context, so_far: GateResult) -> None:
        """The gate calls this once the likeliest tests have passed."""

    def outside_edits(self) -> list[str]:
        """Return what has changed among the user's packages since it began."""


@contextmanager
def open_run(
    project: Project, record: RunRecord, *, unattended: bool = False, calls_agents: bool = True, **options: object
) -> Iterator[Context]:
    """Lock the run, with any of its settings changed. First clean up after a process that was killed during it.

    `unattended` says that nobody waits for this process, because it is detached or works for the board.
    """
    ledger = project.ledger
    show = project.emit

    def emit(kind: Kind, words: str) -> None:
        words = text.clip(scrub(words), 4000)
        if record.number:
            ledger.add_event(record.number, Event(kind=kind, text=words))
        show(kind, words)

    with ExitStack() as held:
        given = record.settings  # Those of a new run still have their secrets.
        needs_secrets = given.lacks_secrets if calls_agents else bool(given.with_unknown_secret)
        if record.number:
            _lock(ledger, record.number, held)
            record = ledger.load_idle(record.number)
        settings = (_with_secrets(project, record) if needs_secrets else given).but(**options)
        if calls_agents and (name := settings.with_unknown_secret):
            cause = f"The setting `{name}` of {record.number} held a credential, and the ledger stores none."
            raise UsageError(cause, "Give the setting again, or have its command read the credential from a variable.")
        project = held.enter_context(
            replace(project, folder=record.folder, settings=settings, emit=emit, is_foreign=True)
        )
        state = RunState(project.repo, ledger, record)
        context = Context(project, state, RunCaller(project, state, unattended))
        if record.number:
            _take_work_of_killed_turn(context)
        yield context


def take_work(state: RunState, checkout: Checkout, work: Work) -> None:
    """The checkout belongs to the run until its work is in the record."""
    state.take_work(work)
    checkout.slot.release()


def _take_work_of_killed_turn(context: Context) -> None:
    record = context.record
    for slot in slots.owned_by(context.project.repo, record.number, record.created, record.checkout):
        with locked(slot.lock, wait=False) as held:
            if held is not None:  # Otherwise this is a copy of a repository in which the run is still at work.
                checkout = Checkout(context.base.origin, slot, for_agent=True)
                checkout.worktree.reconnect(record.tree)
                take_work(context.state, checkout, saving.keep(context.record, checkout, was_cut_short=True))


def _lock(ledger: Ledger, number: str, held: ExitStack) -> None:
    for _ in range(10):  # `status` takes the lock for an instant, to see whether it is free.
        if held.enter_context(ledger.lock(number, wait=False)) is not None:
            return
        time.sleep(0.02)
    raise UsageError(f"Run {number} is still at work.", f"Wait for it, or run `dietrich pause --run {number}`.")


def _with_secrets(project: Project, record: RunRecord) -> Settings:
    """The ledger stores no secret, so they come from the user's current settings."""
    root = project.repo.root
    flags = {"profile": record.settings.profile}
    read = config.in_repository(project.repo, record.called_by_agent)
    current, _ = config.load(flags, read, [root / record.folder], record.folder)
    return record.settings.with_secrets_of(current)


def leave_out_by_products(context: Context) -> None:
    if work := by_products.taken_out(context.assignment):
        context.state.take_work(work)


def judge_candidate(context: Context, *, keep_review: bool = False, next_step: NextStep | None = None) -> Verdict:
    """Judge the run's latest tree. After a rebase or a hook's edits, the review is kept and only the gate runs."""
    record = context.record
    context.project.emit("phase", "Testing the change")
    policy = Policy(review="keep" if keep_review else "required", runs_review_tests="always", reviews_during_suite=True)
    target = Target(record.parent, record.base, record.tree)
    earlier_steps = [run.goal for run in context.earlier_runs]
    intent = Intent(
        is_correction=bool(record.amends and not record.follows),
        issue=record.issue,
        account=record.account.text,
        draft=None if record.merges else record.message,
        follows=record.follows,
        earlier_steps=earlier_steps,
        later_steps=context.later_steps,
    )
    contract = pull_rules.with_published_paths(context.project, record, context.state.contract)
    meanwhile = partial(next_step.begin, context) if next_step else None
    verdict, review = judge(context.project, target, policy, contract, context.caller, record.review, intent, meanwhile)
    verdict = pull_rules.applied(context.project, record, contract, verdict)
    if next_step and (edited := next_step.outside_edits()):
        context.state.take_work(Work(record.tree, outside_edits=edited))
    if context.record.outside_edits:
        verdict = verdict.plus([stops.outside_edit(context.record.outside_edits)])
    context.state.record_judgement(verdict, review)
    return verdict
