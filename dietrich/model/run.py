"""A run's record: all that is needed to show it, or to take it up again."""

import time
from typing import Literal, NamedTuple

from pydantic import Field

from dietrich.model.contract import Contract
from dietrich.model.record import Record
from dietrich.model.settings import Settings
from dietrich.model.verdict import Finding, Review, State, Verdict
from dietrich_adapters.agents.protocol import Session

REFS = "refs/dietrich/v1"
RunKind = Literal["run", "card", "review"]
InstructionKind = Literal["pause", "steer", "subgoal"]


class Instruction(NamedTuple):
    """What a person told a run. Orders are stored beside the case, which only its own process writes."""

    id: int
    kind: InstructionKind
    text: str
    command: str


class Round(Record):
    number: int
    agent: str
    time: float = Field(default_factory=time.time)
    rules: list[str] = []
    """Of the findings that blocked it."""
    false_claim: str = ""


class RunRecord(Record):
    """The names of these fields are stored in the ledger. Only run/state.py changes a record."""

    number: str = ""
    kind: RunKind = "run"
    """A card is the board's. A review is the post-commit hook's: it has findings, and nothing to land."""
    state: State = "queued"
    created: float = Field(default_factory=time.time)
    task: str
    settings: Settings
    root: str
    """The user's checkout."""
    folder: str = ""
    """The project's folder in it."""
    branch: str | None = None
    """The user's branch. None for a detached HEAD."""
    parent: str = ""
    """The commit that the work builds on."""
    base: str = ""
    """The tree that the work builds on: the parent's, or the user's uncommitted one."""
    tree: str = ""
    """The latest candidate."""
    after: list[str] = []
    """The runs that must land before this card starts."""
    contract: Contract | None = None
    step: Literal["work", "judge"] = "work"
    round: int = 0
    last_round: int = 0
    """The round with which the budget of rounds ends."""
    idle_rounds: int = 0
    handed_back: list[str] = []
    """The rule of each needs-you that went back to the agent."""
    rounds: list[Round] = []
    claim: str = ""
    """The agent's last word that the tests pass."""
    lesson: str = ""
    from_foreign_text: bool = False
    serious: bool = False
    """The task is urgent, or about security."""
    agent: str = ""
    session: Session | None = None
    cost: float | None = None
    tokens: int = 0
    seconds: float = 0.0
    caveats: list[str] = []
    verdict: Verdict = Verdict()
    objections: list[Finding] = []
    """The evidence against the last round, for the next brief."""
    delivered: int = 0
    """The id of the last order that the agent has had."""
    review: Review | None = None
    """The last one that a reviewer gave."""
    commit: str | None = None
    """Recorded before any branch moves, so that a crash cannot lead to a second commit."""
    waivers: list[str] = []
    undone: str | None = None
    """The commit that reverts it."""

    def ref(self, name: str) -> str:
        return f"{REFS}/{self.number}/{name}"

    @property
    def landed(self) -> bool:
        return self.verdict.commit is not None

    @property
    def standing(self) -> str:
        """In one word."""
        return "undone" if self.undone else self.verdict.status or "ended" if self.state == "ended" else self.state

    def contract_with(self, instructions: list[Instruction]) -> Contract:
        """The contract, with what the user has added since."""
        contract = self.contract or Contract(task=self.task)
        goals = [one for one in instructions if one.kind == "subgoal"]
        return contract.but(
            steering=[order.text for order in instructions if order.kind == "steer"],
            subgoals=[goal.text for goal in goals],
            commands=[*contract.commands, *(goal.command for goal in goals if goal.command)],
        )

    def outcome(self) -> Verdict:
        """The verdict with the run's own figures."""
        cost = self.cost and round(self.cost, 6)
        # While a run goes on, `verdict` is only the evidence against its last round.
        under_way = self.state in ("queued", "running", "interrupted")
        step = f"dietrich resume {self.number}" if self.state == "interrupted" else None
        verdict = self.verdict.but(status=None, next=step) if under_way else self.verdict
        return verdict.but(run=self.number, state=self.state, rounds=self.round, cost_usd=cost)
