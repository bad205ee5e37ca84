"""Decides what follows a verdict in a run: another round, the commit, or the end."""

from collections import Counter
from typing import Literal

from dietrich.model import blame
from dietrich.model.rules import ABOUT_THE_PROOF, NOT_ABOUT_THE_WORK
from dietrich.model.run import RunRecord
from dietrich.model.verdict import Finding, Verdict

MOST_IDLE_ROUNDS = 2
_GAPS_IN_THE_PROOF = "proof"
_ONLY_A_PERSON_CAN_HELP = {
    "blocked",
    "disputed",
    "review-blocked",
    "outside-edit",
    "agent-over-budget",
    *NOT_ABOUT_THE_WORK,
}
_NOTHING_TO_EDIT = {"outside-edit", "undelivered", *NOT_ABOUT_THE_WORK}


def decide(record: RunRecord, verdict: Verdict, has_instructions: bool = False) -> Literal["retry", "land", "stop"]:
    """`has_instructions` says that the user has said something that the agent has not had yet."""
    if verdict.commit or verdict.state == "discarded":
        return "stop"
    if verdict.status == "green":
        return "retry" if record.round < record.last_round and unused_chances(record, verdict) else "land"
    rules = {finding.rule for finding in verdict.blocking}
    if record.round >= record.last_round:
        return "stop"
    if has_instructions and verdict.status != "inconclusive" and "agent-over-budget" not in rules:
        return "retry"  # The instruction may be just what was missing.
    if record.idle_rounds >= MOST_IDLE_ROUNDS or rules & _ONLY_A_PERSON_CAN_HELP:
        return "stop"
    has_stalled = record.step == "work" and "agent-timed-out" in rules
    # An old failure that the plan has not set aside is part of the task, as long as the agent gets anywhere.
    must_fix = "known-failure" in rules and record.contract and record.contract.is_planned and not record.idle_rounds
    if verdict.status == "red" or must_fix or has_stalled or unused_chances(record, verdict):
        return "retry"
    return "stop"


def unused_chances(record: RunRecord, verdict: Verdict) -> list[str]:
    """Return the rules whose findings may still go back to the agent, though they are not red.

    All gaps in the proof share a single chance. Each finding that a reviewer's test has proved gets one of its own.
    """
    waiting = [finding for finding in verdict.blocking if finding.status == "needs-you" and not finding.asked_for]
    chances = Counter({finding.rule: blame.of(finding).back_in_a_run for finding in waiting if not finding.goes_back})
    if any(finding.goes_back for finding in verdict.findings):
        chances[_GAPS_IN_THE_PROOF] = 1
    chances.update({f"proved {finding.fingerprint}" for finding in verdict.findings if finding.is_proved})
    return sorted(chances - Counter(record.handed_back))


def objections(verdict: Verdict) -> list[Finding]:
    """Return the findings that go into the agent's next brief. Those about the proof ride along with the others."""
    blocking = [
        finding for finding in verdict.blocking if finding.status != "inconclusive" and is_for_the_agent(finding)
    ]
    remarks = [finding for finding in verdict.findings if not finding.status]
    return [*blocking, *(finding for finding in remarks if finding.rule in ABOUT_THE_PROOF or finding.is_proved)]


def is_for_the_agent(finding: Finding) -> bool:
    return not finding.asked_for and finding.rule not in _NOTHING_TO_EDIT and blame.of(finding).back_in_a_run > 0


def why_it_stopped(record: RunRecord, verdict: Verdict) -> list[str]:
    """Explain the end of a red run, for which the user would have expected another round."""
    if verdict.status != "red":
        return []
    if record.round < record.last_round:
        return [f"The run stopped early, because {MOST_IDLE_ROUNDS} rounds in a row changed nothing."]
    return ["No round is left."]
