"""The verdict and its findings: the same for the command, the hook and the bot."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator

from dietrich.errors import CannotTell
from dietrich.record import Record
from dietrich_adapters.secrets import scrub

if TYPE_CHECKING:
    from dietrich.git import Change

Status = Literal["green", "red", "needs-you", "inconclusive"]
State = Literal["queued", "running", "paused", "interrupted", "ended", "discarded"]
Severity = Literal["blocker", "major", "minor"]
Said = Annotated[str, AfterValidator(scrub)]

SCHEMA = 1
EXIT_CODES: dict[Status, int] = {"green": 0, "red": 1, "needs-you": 3, "inconclusive": 4}
_PRECEDENCE: tuple[Status, ...] = ("red", "needs-you", "inconclusive")


class Finding(Record):
    rule: str
    severity: Severity = "blocker"
    grade: Literal["A", "B", "C"] = "A"
    path: str | None = None
    line: int | None = None
    what: Said
    why: Said
    fix: Said
    status: Status | None = None
    """What this finding makes of the verdict. None blocks nothing."""
    tests: list[str] = []
    detail: Said = ""
    """Output or code that shows it."""

    @classmethod
    def of(cls, error: CannotTell) -> Self:
        why = "Without it there is no telling whether the change is sound."
        return cls(
            rule=error.rule, status="inconclusive", what=error.cause, why=why, fix=error.remedy, detail=error.detail
        )

    @property
    def key(self) -> tuple[str, str, tuple[str, ...]]:
        """The same for the same finding on a rebased change."""
        return self.rule, self.what, tuple(self.tests)


class FileStat(Record):
    path: str
    added: int
    removed: int

    @classmethod
    def of(cls, changes: "Iterable[Change]") -> list[Self]:
        return [cls(path=one.path, added=len(one.lines("+")), removed=len(one.lines("-"))) for one in changes]


class Verdict(Record):
    status: Status | None = None
    state: State = "ended"
    run: str | None = None
    tree: str | None = None
    commit: str | None = None
    branch: str | None = None
    rounds: int = 0
    cost_usd: float | None = None
    not_checked: list[str] = []
    next: str | None = None
    findings: list[Finding] = []
    evidence: list[str] = []
    """What was run, and how it went."""
    notes: list[str] = []
    files: list[FileStat] = []

    def plus(
        self, findings: Iterable[Finding] = (), *, not_checked: Iterable[str] = (), evidence: Iterable[str] = ()
    ) -> Self:
        """With more to say, and the status that follows from it."""
        found = [*self.findings, *findings]
        return self.but(
            findings=sorted(found, key=lambda finding: finding.status is None),
            status=next((status for status in _PRECEDENCE if any(f.status == status for f in found)), "green"),
            not_checked=list(dict.fromkeys([*self.not_checked, *not_checked])),
            evidence=[*self.evidence, *evidence],
        )

    @property
    def blocking(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status]

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status or "green"]
