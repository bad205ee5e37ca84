"""What a person can do with a run."""

from dietrich import text
from dietrich.errors import Refusal
from dietrich.run import ending
from dietrich.run.attend import Run
from dietrich.run.landing import land
from dietrich.verdict import Verdict


def _must_be_open(run: Run) -> None:
    case = run.case
    if case.kind == "review":
        raise Refusal(
            f"{case.number} is the review of a commit, and no run.", "`dietrich review HEAD --fix` starts one."
        )
    if case.landed:
        raise Refusal(f"Run {case.number} has landed already.", f"`dietrich show {case.number}` shows its commit.")
    if case.state == "discarded":
        raise Refusal(f"Run {case.number} was discarded.", f"`dietrich diff {case.number}` still shows its change.")


def accept(run: Run) -> Verdict:
    """Commit what waits for a person. A person outranks the reviewer, but the gate's red or inconclusive stands."""
    case = run.case
    _must_be_open(run)
    if case.tree == case.base:
        raise Refusal(f"Run {case.number} has no change to accept.", f"`dietrich show {case.number}` says why.")
    who, verdict = run.repo.identity(), run.judge_again()
    reviewed = {finding.key for finding in case.review.findings} if case.review else set()
    if case.review and case.review.tree not in ("", case.tree):
        run.caveat("The last edits were not reviewed.")
    if all(finding.status == "needs-you" or finding.key in reviewed for finding in verdict.blocking):
        waived = verdict.blocking
        case.waivers = [f"{finding.rule} by {who}: {text.some(finding.tests) or finding.what}" for finding in waived]
        verdict = land(run, verdict, waived)
    if verdict.commit:
        kept = [finding.but(status=None) for finding in verdict.findings]
        verdict = verdict.but(findings=kept, notes=[*verdict.notes, *(f"Accepted: {one}" for one in case.waivers)])
    else:
        case.waivers = []
        verdict = verdict.but(notes=[*verdict.notes, "Nothing was committed: `accept` waives only what needs you."])
    return ending.close(run, verdict, [])


def renew(run: Run, answer: str | None) -> None:
    """Make a run ready to go on, with a new budget of rounds."""
    case = run.case
    _must_be_open(run)
    if answer:
        case.task, case.step = f"{case.task}\n\n{answer}", "work"
    if case.state == "ended" and case.verdict.status != "inconclusive":
        case.step = "work"
    case.last_round, case.idle_rounds, case.handed_back = case.round + case.settings.max_rounds, 0, []
