"""Says how a followed pull request stands, and whether that ends the following."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from dietrich.base import text
from dietrich.model.run import RunRecord
from dietrich.model.verdict import Finding, Status, Verdict
from dietrich.run.follow import matters
from dietrich.run.follow.reading import Reading
from dietrich_adapters.forges.protocol import Check, Proposal


class Outcome(NamedTuple):
    kind: Literal["mergeable", "merged", "closed", "limit", "budget", "paused", "failed", "waiting"]
    status: Status
    words: str
    findings: Sequence[Finding] = ()

    @property
    def is_final(self) -> bool:
        return self.kind != "waiting"


PAUSED = Outcome("paused", "needs-you", "Following is paused. The work so far is kept, and `dietrich follow` goes on.")


def ended(pull: Proposal) -> Outcome:
    if pull.state == "merged":
        return Outcome("merged", "green", f"{pull.url} is merged.")
    return Outcome("closed", "needs-you", f"{pull.url} was closed without a merge.")


def is_over_budget(verdict: Verdict) -> bool:
    return any(finding.rule == "agent-over-budget" for finding in verdict.blocking)


def of_unfinished(run: RunRecord) -> Outcome:
    findings = run.verdict.blocking
    if is_over_budget(run.verdict):
        words = f"The budget is used up. {findings[0].what} `dietrich follow` goes on with a higher one."
        return Outcome("budget", "needs-you", words, findings)
    words = f"Run {run.number} cannot go on. {findings[0].what} {findings[0].fix}"
    return Outcome("failed", "inconclusive", words, findings)


def of_idle(now: Reading, runs: list[RunRecord]) -> Outcome:
    """Nothing is left to take up. An amendment that has not landed counts for as long as its cause is there."""
    for run in reversed(runs):
        # Nobody can resolve a review's own text, so it counts only until the next push.
        can_be_resolved = run.follows and any(matter.thread for matter in run.follows.matters)
        if run.is_open and (can_be_resolved or run.parent == now.head) and matters.has_its_cause(now, run):
            words = f"Run {run.number} has pushed nothing: {run.verdict.blocking[0].what}"
            advice = f"`dietrich show {run.number}` says what to do."
            return Outcome("waiting", run.verdict.status or "red", f"{words} {advice}", run.verdict.blocking)
    if own := [check for check in now.failed_checks if check.name not in now.on_the_base]:
        return Outcome("waiting", "red", f"This check still fails: {_names(own)}.")
    if now.failed_checks:
        return Outcome("waiting", "needs-you", f"This check fails on {now.pull.base} too: {_names(now.failed_checks)}.")
    if matters.merge_to_do(now):
        return Outcome("waiting", "needs-you", f"{now.pull.base} could not be merged into the pull request.")
    if not now.checks:
        return Outcome("waiting", "inconclusive", f"No check has reported on {now.head[:10]} yet.")
    if pending := [check for check in now.checks if check.state == "pending"]:
        return Outcome("waiting", "inconclusive", f"This check has no result yet: {_names(pending)}.")
    if now.obstacles.other:
        return Outcome("waiting", "needs-you", f"The pull request cannot be merged yet, because {now.obstacles.other}.")
    return Outcome("mergeable", "green", f"{now.pull.url} can be merged.")


def _names(checks: list[Check]) -> str:
    return text.some(list(dict.fromkeys(text.one_line(check.name) for check in checks)))
