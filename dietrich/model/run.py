"""A run's record: everything that is needed to show or resume the run."""

import time
from typing import Literal, NamedTuple

from pydantic import Field

from dietrich.model.contract import Contract
from dietrich.model.following import Following, Response
from dietrich.model.intent import Issue
from dietrich.model.record import Record
from dietrich.model.settings import Settings
from dietrich.model.verdict import Finding, Message, Review, State, Verdict, paths_of_tests
from dietrich_adapters.agents.protocol import Session

REFS = "refs/dietrich/v1"
LATER = "\n\nIn a later round: "
"""It parts the answers in an agent's account."""
RunKind = Literal["run", "card", "review"]
InstructionKind = Literal["pause", "steer", "subgoal", "allow"]
Reason = Literal["ignored", "suite", "lock-file", "normalised", "line-endings", "mode"]


class Instruction(NamedTuple):
    """What a person told a run. It is stored apart from the record, which only the run's own process writes."""

    id: int
    kind: InstructionKind
    text: str
    command: str
    """The shell command that checks a subgoal, if it has one."""


class Round(Record):
    number: int
    agent: str
    time: float = Field(default_factory=time.time)
    rules: list[str] = []
    """The rules of the findings that blocked this round."""
    false_claim: str = ""
    """The agent's words, if it said that the tests pass and they did not."""


class RoundLog(Record):
    """What the page of a run shows of a round. It is stored apart from the record, which is loaded far more often."""

    number: int
    agent: str
    brief: str
    seconds_before: float
    cost_before: float | None
    verdict: Verdict | None = None
    seconds: float = 0.0
    cost: float | None = None


class LeftOut(Record):
    """Why the candidate does not have a file as the agent left it."""

    reason: Reason
    ref: str
    """The ref that holds the agent's version. It is empty if the file was too large to keep."""


class Account(Record):
    """What the coding agent has said, taken apart."""

    text: str = ""
    """Its answers of all rounds, because a later one seldom repeats the assumptions of the first."""
    subject: str = ""
    why: str = ""
    """With `subject`, the latest words of the agent or the reviewer for the commit. They replace the planner's."""
    look_at: list[str] = []
    bugs: list[str] = []
    """What it found wrong while it wrote a repository's first tests."""
    responses: dict[int, Response] = {}
    """By the number that a review's remark has in the brief."""


class RunRecord(Record):
    """The names of these fields are stored in the ledger, the database of runs. Only run/state.py changes a record."""

    number: str = ""
    id: str = ""
    """Unlike the number, it is unique across clones."""
    kind: RunKind = "run"
    """A `run` was started directly, and a `card` was queued on the task board. A `review` was started by the
    post-commit hook; it reports findings and commits nothing."""
    state: State = "queued"
    created: float = Field(default_factory=time.time)
    task: str
    issue: Issue | None = None
    settings: Settings
    given: dict[str, str] = {}
    """The settings that came from a flag or a variable, each with its source. A resume reads all others again."""
    root: str
    """The user's checkout."""
    folder: str = ""
    """The project's folder in it."""
    branch: str | None = None
    """The user's branch, or None for a detached HEAD."""
    parent: str = ""
    """The commit that the work builds on."""
    base: str = ""
    """The tree that the work builds on: the parent's, or the user's uncommitted one."""
    tree: str = ""
    """The git tree with the agent's latest work."""
    left_out: dict[str, LeftOut] = {}
    """By path."""
    checkout: str = ""
    """The folder in which the agent worked last. After a kill its work is found there, even if the repository moves."""
    outside_edits: list[str] = []
    """The files among the user's packages that changed during a turn of the agent."""
    after: list[str] = []
    """The runs that must land before this one starts."""
    job: str = ""
    """For a later step of a plan and for an amendment, the run with which the task began."""
    amends: str = ""
    """The run that this one corrects."""
    follows: Following | None = None
    """`follow` made this amendment. It lands by a push to the pull request's branch."""
    continues_own_branch: bool = False
    """`branch` was made for an earlier run of the job, so this one needs no further branch."""
    is_ahead: bool = False
    """Its agent began on the candidate of the step before, and its work has not been put on that step's commit yet."""
    contract: Contract | None = None
    then: list[Contract] = []
    """The steps that follow. Only a plan's first run has them, so that the whole plan is stored at once."""
    step: Literal["work", "judge"] = "work"
    round: int = 0
    """The number of the current round."""
    last_round: int = 0
    """The limit: the run stops after the round with this number."""
    idle_rounds: int = 0
    """How many rounds in a row have changed nothing."""
    handed_back: list[str] = []
    """The rule ids of the findings that need a person, but were first sent back to the agent."""
    rounds: list[Round] = []
    claim: str = ""
    """The agent's latest claim that the tests pass."""
    account: Account = Field(default_factory=Account)
    lesson: str = ""
    """What the agent wants later runs to know. It goes into the memory if the run lands."""
    outdated_lesson: str = ""
    """The number of the run whose lesson the new one contradicts."""
    from_foreign_text: bool = False
    """Whether the task holds text that the user did not write, such as a review's findings."""
    called_by_agent: bool = False
    """Whether an agent asked for it over MCP. Then only committed settings count, also when a person resumes it."""
    serious: bool = False
    """Whether the task is urgent or about security."""
    agent: str = ""
    session: Session | None = None
    cost: float | None = None
    tokens: int = 0
    seconds: float = 0.0
    caveats: list[str] = []
    """What could not be checked. It ends up in the verdict's `not_checked`."""
    verdict: Verdict = Field(default_factory=Verdict)
    objections: list[Finding] = []
    """The findings that rejected the previous round. They go into the agent's next brief."""
    open_findings: list[Finding] = []
    """What a review had left open before this run began, as for `amend` and `review --fix`."""
    proof_paths: list[str] = []
    """The files of the reviewer's tests that the agent was asked to add. No planner could foresee them."""
    delivered: int = 0
    """The id of the last instruction that the agent has received."""
    judged: Verdict | None = None
    """The verdict of the gate and the review on the latest tree that the agent called finished."""
    review: Review | None = None
    """The latest review."""
    commit: str | None = None
    """The commit that was made for this run. It is recorded before any branch moves, so that a crash cannot lead to
    a second one. Once a branch has it, `verdict.commit` is set too."""
    waivers: list[str] = []
    """The findings that a person has overruled with `dietrich accept`."""
    may_publish: list[str] = []
    """The user's own unpushed commits, which they have agreed to publish with this run."""
    undone: str | None = None
    """The commit that reverts the run's commit."""

    def ref(self, name: str) -> str:
        return f"{REFS}/{self.number}/{name}"

    @property
    def follower(self) -> str:
        """The name under which the follower of its pull request holds a lock, and gets the order to stop."""
        return f"{self.job or self.number}-follower"

    @property
    def verdict_on_tree(self) -> Verdict | None:
        """The verdict on the latest work, if that has been judged."""
        return self.judged if self.judged and self.judged.tree == self.tree else None

    @property
    def landed(self) -> bool:
        return self.verdict.commit is not None

    @property
    def merges(self) -> Following | None:
        """Such a run has the pull request's head as `parent`, and the base branch's tree as `base`."""
        return self.follows if self.follows and self.follows.merged else None

    @property
    def is_open(self) -> bool:
        return not self.landed and self.state != "discarded"

    @property
    def may_have_unsaved_work(self) -> bool:
        """After a kill that lies in the agent's checkout."""
        return self.state == "interrupted" or (self.is_ahead and self.state == "queued")

    @property
    def stands(self) -> bool:
        return self.landed and not self.undone

    @property
    def goal(self) -> str:
        return self.contract.outcome if self.contract else self.task

    @property
    def proved_findings(self) -> list[Finding]:
        """Those that the agent has been given, and whose tests belong into the commit once they pass."""
        given = [*self.open_findings, *(self.review.findings if self.review else [])]
        return list({finding.test: finding for finding in given if finding.is_proved}.values())

    @property
    def message(self) -> Message:
        """The best description of the change so far."""
        contract = self.contract or Contract()
        account = self.account
        return Message(
            subject=account.subject or contract.subject, body=account.why or contract.why, look_at=account.look_at
        )

    @property
    def topic(self) -> str:
        """The words by which to find the files that bear on the task. They may be foreign text."""
        return f"{self.task}\n{self.issue.title}\n{self.issue.text}" if self.issue else self.task

    @property
    def title(self) -> str:
        """Runs that share a task are told apart by their outcomes."""
        if self.job or self.then or (self.kind == "card" and self.after):
            return self.goal
        return f"{self.issue.name}: {self.issue.title}" if self.issue else self.task

    @property
    def reason_for_own_branch(self) -> str | None:
        return None if self.continues_own_branch else self.settings.reason_for_own_branch

    @property
    def status_word(self) -> str:
        """The run's result in one word, or its state if it has not ended."""
        if self.undone:
            return "undone"
        if self.follows and self.verdict.state == "discarded" and self.verdict.status == "green":
            return "answered"
        if self.state == "ended":
            return self.verdict.status or "ended"
        return self.state

    def contract_with(self, instructions: list[Instruction]) -> Contract:
        """Return the contract with the instructions that the user added later."""
        contract = self.contract or Contract(task=self.task)
        goals = [instruction for instruction in instructions if instruction.kind == "subgoal"]
        steering = [instruction.text for instruction in instructions if instruction.kind == "steer"]
        consented = [instruction.text for instruction in instructions if instruction.kind == "allow"]
        allowed = consented if contract.paths else []  # A contract without paths allows every path already.
        may_widen = contract.paths and contract.paths_are_a_guess
        for_proofs = [*self.proof_paths, *paths_of_tests(self.open_findings)] if may_widen else []
        return contract.but(
            consented=[*contract.consented, *consented],
            has_foreign_task=self.from_foreign_text,
            called_by_agent=self.called_by_agent,
            boundaries=[*contract.boundaries, *allowed],
            paths=[*contract.paths, *allowed, *for_proofs],
            steering=[*contract.steering, *steering],
            subgoals=[goal.text for goal in goals],
            commands=[*contract.commands, *(goal.command for goal in goals if goal.command)],
        )

    def outcome(self) -> Verdict:
        """Return the verdict with the run's number, state, rounds and cost."""
        cost = self.cost and round(self.cost, 6)
        # While a run goes on, `verdict` is only that of its previous round.
        under_way = self.state in ("queued", "running", "interrupted")
        next_command = f"dietrich resume {self.number}" if self.state == "interrupted" else None
        verdict = self.verdict.but(status=None, next=next_command) if under_way else self.verdict
        return verdict.but(
            run=self.number, state=self.state, rounds=self.round, cost_usd=cost, account=self.account.text
        )
