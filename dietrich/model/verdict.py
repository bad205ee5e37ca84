"""The verdict and its findings, which are the same for the command, the hook and the bot."""

import hashlib
from collections.abc import Iterable
from typing import Annotated, Literal, NamedTuple, Self, get_args

from pydantic import AfterValidator, Field

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.model.record import Record
from dietrich_adapters.secrets import scrub

Status = Literal["green", "red", "needs-you", "inconclusive"]
State = Literal["queued", "running", "paused", "interrupted", "ended", "discarded"]
Severity = Literal["blocker", "major", "minor"]
Tag = Literal["delete", "stdlib", "native", "yagni", "shrink"]
Scrubbed = Annotated[str, AfterValidator(lambda text: scrub(text))]

SCHEMA = 1
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
EXIT_CODES: dict[Status, int] = {"green": 0, "red": 1, "needs-you": 3, "inconclusive": 4}
_PRECEDENCE: tuple[Status, ...] = ("red", "needs-you", "inconclusive")


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]


class Addition(Record):
    """Text for a new file, or for the end of one that exists."""

    path: str
    content: str


class ProofTest(Addition):
    input: Scrubbed = ""
    """The call or the input that shows the fault, in the reviewer's words."""
    expected: Scrubbed = ""
    """The result that the test expects, in the reviewer's words."""
    registration: Addition | None = None
    """The lines that a build file or a list of tests needs, if the runner does not find the test by itself."""

    @property
    def additions(self) -> list[Addition]:
        return [self, self.registration] if self.registration else [self]


class Shown(Record):
    """What a reviewer's test showed on the base and on the change."""

    worked_before: bool | None
    """It is None if the test cannot run on the base, as when it calls something new."""
    before: Scrubbed
    now: Scrubbed
    is_old: bool = False
    """The base fails in the same way, and the change did not set out to fix that."""
    tree: str = ""
    """The tree on which the test first failed."""
    tests: list[str] = []
    """The ids under which it failed there, if the runner gives any."""


class Finding(Record):
    rule: str
    severity: Severity = "blocker"
    grade: Literal["A", "B", "C"] = "A"
    """The evidence. A was shown by running something, B points at a real line, and C is only an opinion."""
    path: str | None = None
    line: int | None = None
    what: Scrubbed
    why: Scrubbed
    fix: Scrubbed
    status: Status | None = None
    """The status that this finding gives the verdict, or None if it does not block."""
    fingerprint: str = ""
    """The id that users see. `dismiss` takes it, and the bot finds its earlier comments by it."""
    tests: list[str] = []
    detail: Scrubbed = ""
    """The output that shows the problem."""

    side: Literal["new", "old"] = "new"
    end_line: int | None = None
    code: str = ""
    """The source from `line` to `end_line`, preceded by up to two lines of context."""
    replacement: str | None = None
    replacement_passes: bool | None = None
    """Whether the finding's test and the tests that reach its lines pass with the replacement, if that is known."""
    tag: Tag | None = None
    """The kind of simplification that the finding suggests."""
    lines_saved: int | None = None
    test: ProofTest | None = None
    shown: Shown | None = None
    is_the_task: bool = False
    """The reviewer says that the change set out to fix this, so it counts even if the base has the fault too."""
    messages: Scrubbed = ""
    """What explains the failure, without the runner's whole output that `detail` has."""
    question: Scrubbed = ""
    """What a blocked agent needs to know."""
    asked_for: bool = False
    """The task asks for this very change. So it goes to the user, and never back to the agent."""
    agent_fix: str = ""
    """What a coding agent is told in place of `fix`, where that names a step that only the user can take."""
    old_failures: list[str] = []
    """The tests or commands that fail in the same way on the base."""
    is_repair: bool = False
    """It is about an edit that makes a suite run which could not start on the base."""
    hides_a_failure: bool = False
    """An old test is removed or silenced, and does not pass on the new source."""
    goes_back: bool = False
    """It is a gap in the proof. In a run, all such findings together go back to the agent once, blocking or not."""

    def as_asked_for(self) -> Self:
        """The status stays. The agent is only spared a round in which it would undo what the user wants."""
        return self.but(asked_for=True, fix="The task asks for this. If it is as you meant it, accept it.")

    def as_waived(self, reason: str) -> Self:
        return self.but(status=None, severity="minor", fix=f"No fix is needed: {reason}.")

    @classmethod
    def of(cls, error: Inconclusive) -> Self:
        why = "There can be no verdict until that is fixed."
        return cls(
            rule=error.rule, status="inconclusive", what=error.cause, why=why, fix=error.remedy, detail=error.detail
        )

    @property
    def key(self) -> tuple[str, str, tuple[str, ...]]:
        """This matches a finding with itself after a rebase, which may change its lines and its fingerprint."""
        return self.rule, self.what, tuple(self.tests)

    @property
    def is_significant(self) -> bool:
        """Tell whether the finding is at least major, and counts."""
        return self.severity != "minor" and self.counts

    @property
    def counts(self) -> bool:
        """Tell whether the finding has evidence, and is about the change. All others are listed apart."""
        return self.grade != "C" and not self.is_old_fault

    @property
    def is_old_fault(self) -> bool:
        return bool(self.shown and self.shown.is_old)

    @property
    def is_proved(self) -> bool:
        """A reviewer's test shows a fault of the change."""
        return self.grade == "A" and self.test is not None and not self.is_old_fault

    @property
    def place(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line) if part)
        return f"{place} (removed)" if self.side == "old" else place

    @property
    def quoted(self) -> list[str]:
        """The lines of `code` without the context."""
        first = self.line or 0
        count = (self.end_line or first) - first + 1
        return self.code.split("\n")[-count:] if self.code else []

    @property
    def short_detail(self) -> str:
        return self.messages or self.detail

    @property
    def saving(self) -> str:
        return f"saves {text.count(self.lines_saved, 'line')}" if self.lines_saved else ""


def paths_of_tests(findings: Iterable[Finding]) -> list[str]:
    return [addition.path for finding in findings if finding.test for addition in finding.test.additions]


def _order(finding: Finding) -> tuple[bool, bool, bool, int]:
    return finding.grade == "C", finding.is_old_fault, not finding.status, SEVERITIES.index(finding.severity)


class Checked(Record):
    """Something that was run or read, and how it went."""

    what: str
    seconds: float | None = None
    cached: bool = False

    def __str__(self) -> str:
        if self.seconds is None:
            return self.what
        return f"{self.what} (cached)" if self.cached else f"{self.what} ({self.seconds:.1f} s)"


class NotChecked(NamedTuple):
    what: str


Observation = Finding | Checked | NotChecked


class FileStat(Record):
    path: str
    added: int
    removed: int


class Message(Record):
    """How a change is described in its commit and its pull request."""

    subject: Scrubbed = ""
    body: Scrubbed = ""
    look_at: list[Scrubbed] = []
    """The one or two places that deserve a person's look, each with the reason."""


class Review(Record):
    """A reviewer's answer about one tree, after Dietrich has checked it."""

    base: str = ""
    tree: str = ""
    subgoals: list[str] = []
    findings: list[Finding] = []
    not_checked: list[str] = []
    evidence: list[str] = []
    agreed: list[str] = []
    """The old tests of which the reviewer agrees that the task changes them."""
    message: Message = Field(default_factory=Message)
    """What the reviewer wrote in place of the draft. An empty field confirms the draft's."""
    skipped: str | None = None
    """Why no model read the change, if none did."""

    @property
    def is_complete(self) -> bool:
        """A finding of any other rule says that something went wrong with the review itself."""
        return all(finding.rule == "review" for finding in self.findings)


class Proof(Record):
    """What the tests show about the change itself. A figure is None where it was not measured."""

    lines: int | None = None
    lines_run: int | None = None
    mutants: int | None = None
    mutants_caught: int | None = None
    summary: str = ""
    """What green means here, in one line."""
    figures: str = ""
    """The same without the names of old failures, for the commit's trailer."""


class Step(Record):
    """How far one step of a plan has come."""

    run: str
    outcome: str
    status: Status | None
    state: State
    commit: str | None
    undone: bool = False
    account: str = ""


class Verdict(Record):
    status: Status | None = None
    state: State = "ended"
    run: str | None = None
    tree: str | None = None
    commit: str | None = None
    branch: str | None = None
    pull_request: str | None = None
    rounds: int = 0
    cost_usd: float | None = None
    not_checked: list[str] = []
    next: str | None = None
    """The command to run next."""
    findings: list[Finding] = []
    evidence: list[str] = []
    """What was run, and how it went."""
    notes: list[str] = []
    files: list[FileStat] = []
    review_skipped: str | None = None
    """Why a review that was wanted did not take place. The same sentence is in `not_checked`."""
    account: str = ""
    """What the coding agent says that it did, assumed and left. It is a claim, and never evidence."""
    steps: list[Step] = []
    proof: Proof = Field(default_factory=Proof)
    untested_lines: dict[str, list[int]] = {}
    """The changed lines that no test runs, by path."""

    @classmethod
    def of(cls, *findings: Finding) -> Self:
        return cls().plus(findings)

    def with_notes(self, *notes: str) -> Self:
        return self.but(notes=[*self.notes, *notes])

    def plus(
        self, findings: Iterable[Finding] = (), *, not_checked: Iterable[str] = (), evidence: Iterable[str] = ()
    ) -> Self:
        """Return a copy with these additions, and with the status that follows from all findings."""
        found = []
        for finding in (*self.findings, *findings):
            mark = finding.fingerprint or fingerprint(finding.rule, finding.path, finding.tests or finding.what)
            found.append(finding.but(fingerprint=mark))
        found.sort(key=_order)
        statuses = {finding.status for finding in found}
        return self.but(
            findings=found,
            status=next((status for status in _PRECEDENCE if status in statuses), "green"),
            not_checked=list(dict.fromkeys([*self.not_checked, *not_checked])),
            evidence=[*self.evidence, *evidence],
        )

    @property
    def blocking(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status]

    @property
    def open_findings(self) -> list[Finding]:
        """The reviewer's findings about the change."""
        return [finding for finding in self.findings if finding.rule == "review" and finding.counts]

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status or "green"]
