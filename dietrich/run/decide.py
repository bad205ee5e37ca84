"""Whether a verdict goes back to the agent, or ends the run."""

from collections import Counter

from dietrich.model.verdict import Verdict
from dietrich.run.context import Run

IDLE_ROUNDS = 2
FOR_A_PERSON = {"blocked", "disputed", "review-blocked", "agent-over-budget"}


def goes_back(run: Run, verdict: Verdict) -> bool:
    """While rounds remain: red, a stall and any failing test always, a review twice, another needs-you once."""
    case = run.case
    rules = {finding.rule for finding in verdict.blocking}
    if verdict.commit or case.round >= case.last_round:
        return False
    if run.undelivered() and verdict.status != "inconclusive" and "agent-over-budget" not in rules:
        return True  # what the user has said meanwhile may be just what was missing
    if case.idle_rounds >= IDLE_ROUNDS or rules & FOR_A_PERSON:
        return False
    chances = Counter({f.rule: 2 if f.rule == "review" else 1 for f in verdict.blocking if f.status == "needs-you"})
    fresh = sorted(chances - Counter(case.handed_back))
    case.handed_back += fresh
    stalled = case.step == "work" and "agent-timed-out" in rules
    return verdict.status == "red" or bool(fresh) or "known-failure" in rules or stalled


def why_it_stopped(run: Run, verdict: Verdict) -> list[str]:
    """For a red run, of which the user would have expected another round."""
    if verdict.status != "red":
        return []
    early = run.case.round < run.case.last_round
    return [f"Stopped early: {IDLE_ROUNDS} rounds in a row changed nothing." if early else "No round is left."]
