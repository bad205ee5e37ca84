"""A case while this process attends to it: its record, its checkouts and its agents."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property

from dietrich import config, judge
from dietrich.agents import choose
from dietrich.agents.caller import AgentCaller
from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich.git import Repo
from dietrich.judge.gate import run_gate
from dietrich.judge.review.reviewer import Reviewer
from dietrich.ledger import Ledger
from dietrich.model.contract import Contract
from dietrich.model.events import Emit, Event, Kind
from dietrich.model.run import Instruction, RunRecord
from dietrich.model.verdict import Verdict
from dietrich.run.fallback import next_agent
from dietrich.voice.context import PromptContext
from dietrich.workspace import Workspace, slots
from dietrich.workspace.baseline import Baseline, run_baseline
from dietrich.workspace.checkout import Checkout
from dietrich.workspace.origin import Origin
from dietrich.workspace.survey import Survey
from dietrich_adapters import process
from dietrich_adapters.agents.protocol import Agent, Call, Reply
from dietrich_adapters.hashing import digest
from dietrich_adapters.process_tree import ProcessTree
from dietrich_adapters.secrets import scrub


class Busy(UsageError):
    pass


class Run:
    def __init__(self, repo: Repo, ledger: Ledger, case: RunRecord, show: Emit, held: ExitStack) -> None:
        self.repo = repo
        self.ledger = ledger
        self.case = case
        self.settings = case.settings
        self._leases = held.enter_context(slots.Leases(repo))
        self.follow_base()
        self.alone = False
        """Nobody waits for this process: it is detached, or the board's."""
        self._show = show
        self._held = held
        self._saved = time.monotonic()
        self._caller = AgentCaller(
            self.settings.budget, self.emit, case.cost, case.tokens, case.caveats, self.settings.max_tokens
        )
        self._exhausted: dict[str, float | None] = {}

    def follow_base(self) -> None:
        case = self.case
        origin = Origin(self.repo, case.settings, case.folder, case.parent, case.base, self.ledger, process.HALT)
        self.workspace = Workspace(origin, self._leases, self.ledger.folder / "locks", self.emit)

    def record(self, kind: Kind, words: str) -> None:
        if self.case.number:
            self.ledger.add_event(self.case.number, Event(kind=kind, text=scrub(text.clip(words, 4000))))

    def emit(self, kind: Kind, words: str) -> None:
        self.record(kind, words)
        self._show(kind, scrub(text.clip(words, 4000)))

    @property
    def seconds(self) -> float:
        return self.case.seconds + time.monotonic() - self._saved

    def save(self) -> None:
        self.case.seconds = self.seconds
        self._saved = time.monotonic()
        self.ledger.save(self.case)

    def keep(self, tree: str, name: str) -> None:
        """Make the tree the candidate, under a ref of its own."""
        case = self.case
        self.repo.keep(case.ref(f"{name}-{tree[:7]}"), tree, case.parent, f"{case.number}, {name}")
        case.tree = tree
        self.save()

    def caveat(self, words: str) -> None:
        if words not in self.case.caveats:
            self.case.caveats.append(words)

    @property
    def contract(self) -> Contract:
        """With all that the user has added since."""
        return self.case.terms(self.ledger.instructions(self.case.number))

    def undelivered(self) -> list[Instruction]:
        orders = self.ledger.instructions(self.case.number)
        return [order for order in orders if order.id > self.case.delivered and order.kind != "pause"]

    @cached_property
    def prompt_context(self) -> PromptContext:
        return PromptContext.of(self.settings, self.repo, self.emit)

    def survey(self) -> Survey:
        return self.workspace.survey(self.case.base)

    def baseline(self) -> Baseline:
        return run_baseline(self.workspace, self.survey())

    def gate(self) -> Verdict:
        self.emit("phase", "Testing the change")
        return run_gate(self.workspace, self.case.base, self.case.tree, self.contract).verdict

    def judge(self) -> Verdict:
        case = self.case
        gated = self.gate()
        agent = choose.reviewer(case.agent, self.settings)
        reviewer = Reviewer(agent, self.ask, self.settings, self.ledger, self.emit, case.round) if agent else None
        change = (self.workspace, case.base, case.tree, self.contract)
        review = judge.second_opinion(*change, gated, reviewer, may_run=True, earlier=case.review)
        case.review = case.review if review is judge.NOT_WORTH_IT else review
        self.save()
        return judge.merged(gated, review, "needs-you")

    def judge_again(self) -> Verdict:
        """After a rebase, or a hook's edits: the gate anew, with the review as it stands."""
        return judge.merged(self.gate(), self.case.review or judge.NO_REVIEWER, "needs-you")

    @property
    def desk(self) -> Checkout:
        """Where the agent works."""
        return self.workspace.agent_checkout

    def ask(self, agent: Agent, call: Call) -> Reply:
        """A usage limit is no answer: the call goes to the next agent in `fallback`, or waits for the reset."""
        spec = first = agent.options.spec
        for _ in range(len(self.settings.fallback) + 5):
            reply = self._caller.ask(agent, call)
            self.case.cost = self._caller.cost
            self.case.tokens = self._caller.tokens
            self.save()
            if reply.failure != "usage-limit":
                break
            self._exhausted[spec] = reply.resets_at
            if not (following := next_agent(spec, self._exhausted, self.settings, self.alone, self.emit)):
                break
            if following != spec:
                spec = following
                agent = choose.named(following, self.settings)
                call = replace(call, session=None)
        if self.case.agent == first != spec:
            self.case.agent = spec
            self.case.session = None
        return reply

    def salvage(self, desk: Checkout) -> None:
        """Keep what an agent has written, however its call ended."""
        self.keep(desk.snapshot(), f"round-{self.case.round}")
        desk.slot.owner_file.unlink()


def silently(kind: Kind, words: str) -> None:
    pass


@contextmanager
def open_run(repo: Repo, ledger: Ledger, case: RunRecord, show: Emit = silently, **options: object) -> Iterator[Run]:
    """One process at a time holds a case, with any options changed. It first clears up after one that was killed."""
    with ExitStack() as held:
        if case.number:
            _hold(ledger, case, held)
        case.settings = case.settings.model_copy(update=options)
        if case.settings.lacks_secrets:
            flags = {"profile": case.settings.profile}
            current, _ = config.load(flags, config.on_disk(repo.root), [], case.folder)
            case.settings = case.settings.with_secrets_of(current)
        run = Run(repo, ledger, case, show, held)
        mark = f"DIETRICH_RUN_{digest(repo.common_dir, case.number or os.getpid())[:16]}"
        if case.state == "interrupted":
            ProcessTree(mark, case.created).stop()
        if case.number and (slot := next((one for one in slots.all_of(repo) if one.owner == case.number), None)):
            run.salvage(Checkout(run.workspace.origin, slot, for_agent=True))
        process.marks[mark] = "1"
        try:
            yield run
        finally:
            del process.marks[mark]


def _hold(ledger: Ledger, case: RunRecord, held: ExitStack) -> None:
    for _ in range(10):  # `status` takes the lock for an instant, to see whether it is free
        if held.enter_context(ledger.lock(case.number, wait=False)) is not None:
            vars(case).update(vars(ledger.unattended(case.number)))
            return
        time.sleep(0.02)
    raise Busy(f"Run {case.number} is still at work.", f"Wait for it, or run `dietrich pause --run {case.number}`.")
