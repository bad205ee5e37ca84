"""The verdicts that come from the run itself, not from the gate or the reviewer."""

from dietrich.base import text
from dietrich.model.run import RunRecord
from dietrich.model.verdict import Finding, State, Status, Verdict


def _stop(
    rule: str, status: Status, what: str, why: str, fix: str, state: State = "ended", agent_fix: str = ""
) -> Verdict:
    return Verdict(state=state).plus(
        [Finding(rule=rule, status=status, what=what, why=why, fix=fix, agent_fix=agent_fix)]
    )


_KEPT = "Its work so far is kept."
PAUSED = _stop("paused", "needs-you", "The run is paused.", _KEPT, "Go on with `dietrich resume`.", "paused")
OUT_OF_TIME = _stop(
    "out-of-time",
    "needs-you",
    "The run has used up its time.",
    _KEPT,
    "Give it more with `dietrich resume --max-time SECONDS`.",
    "paused",
)
DECLINED = _stop(
    "declined",
    "needs-you",
    "You stopped at the contract.",
    "No agent has worked on it.",
    "Start again, with the outcome or the boundaries in the task.",
    "discarded",
)
UNCHANGED = _stop(
    "no-change",
    "red",
    "The agent changed nothing.",
    "A run must produce a change, and files that git ignores do not count.",
    "Make the change that the contract asks for, or say why it cannot be made.",
)
NOTHING_LEFT = _stop(
    "no-change",
    "red",
    "Nothing is left to commit.",
    "The branch has this change already, or a commit hook reverted it.",
    "If the branch is as you want it, run `dietrich discard`.",
    agent_fix="Make what the contract still asks for, or say that nothing is missing.",
)
ANSWERED = Verdict(status="green", state="discarded", notes=["The review needs no change, and gets its answers."])
SUPERSEDED = _stop(
    "no-change",
    "red",
    "The pull request no longer needs this work.",
    "Somebody else has dealt with its cause, or that has changed.",
    "There is nothing to do.",
    "discarded",
)
UNDELIVERED = _stop(
    "undelivered",
    "needs-you",
    "The user's latest instruction came after the last brief.",
    "A run never lands before the agent has received every instruction.",
    "The agent needs another round. If none is left, run `dietrich resume`.",
)


def without_a_change(record: RunRecord) -> Verdict:
    """A question needs none, and neither does a check that has failed for a cause outside the code."""
    if not record.follows or record.merges:
        return UNCHANGED
    if record.follows.occasion == "remarks":
        return ANSWERED
    what = f"The agent has changed nothing for the failed checks: {text.one_line(record.account.text, 1500)}"
    return _stop("blocked", "needs-you", what, "They still fail.", "Run them again, or answer with `dietrich resume`.")


def outside_edit(paths: list[str]) -> Finding:
    return Finding(
        rule="outside-edit",
        status="needs-you",
        what=f"Your own packages changed while the agent worked: {text.some(paths, 3)}.",
        why="The tests use them, so they may pass only because of an edit that is not in the commit.",
        fix="If you made that change yourself, run `dietrich accept`. Otherwise restore them and start a new run.",
    )
