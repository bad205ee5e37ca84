"""What a person can do with a run, from any terminal."""

import time

from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich.git import Repo
from dietrich.ledger import Ledger
from dietrich.model.run import InstructionKind, RunRecord
from dietrich.model.verdict import Verdict
from dietrich.run import finish, opening, stops
from dietrich.run.context import Run, open_run
from dietrich.run.landing import already_landed, land

PATIENCE = 60


def must_be_open(case: RunRecord) -> None:
    if case.kind == "review":
        raise UsageError(
            f"{case.number} is the review of a commit, and no run.", "`dietrich review HEAD --fix` starts one."
        )
    if case.landed:
        raise UsageError(f"Run {case.number} has landed already.", f"`dietrich undo {case.number}` takes it back.")
    if case.state == "discarded":
        raise UsageError(f"Run {case.number} was discarded.", f"`dietrich diff {case.number}` still shows its change.")


def instruct(ledger: Ledger, number: str, kind: InstructionKind, words: str, command: str = "") -> None:
    """Under the lock that a run holds while it commits, so an instruction is either in time or refused."""
    if not words.strip() or len(words) > opening.LONGEST_TASK:
        fault = f"longer than {opening.LONGEST_TASK:,} characters" if words.strip() else "empty"
        raise UsageError(f"The instruction is {fault}.", "Say it in a few sentences.")
    with ledger.lock(f"{number}-orders"):
        must_be_open(case := ledger.stored(number))
        if case.commit and case.state == "running":
            raise UsageError(f"Run {number} has made its commit already.", "Start another with this instruction.")
        ledger.add_instruction(number, kind, words.strip(), command)


def pause(repo: Repo, ledger: Ledger, case: RunRecord) -> RunRecord:
    """Returns when the agent has been stopped and its work is kept."""
    must_be_open(case)
    if case.state not in ("running", "queued"):
        raise UsageError(f"Run {case.number} is not at work: it is {case.state}.", "`dietrich resume` goes on with it.")
    _halt(ledger, case)
    with open_run(repo, ledger, case) as run:
        if case.state in ("queued", "interrupted"):
            case.state = "paused"
            case.verdict = stops.PAUSED
            run.save()
    return case


def _halt(ledger: Ledger, case: RunRecord) -> None:
    ledger.add_instruction(case.number, "pause", "")
    deadline = time.monotonic() + PATIENCE
    while ledger.is_attended(case.number) and time.monotonic() < deadline:
        time.sleep(0.05)


def discard(repo: Repo, ledger: Ledger, case: RunRecord) -> None:
    """Its trees stay under their refs until `gc` finds them old."""
    if case.kind != "review":
        must_be_open(case)
    _halt(ledger, case)
    with open_run(repo, ledger, case) as run:
        if landed := None if case.landed else already_landed(run):
            finish.close(run, landed, [])
        if case.landed:
            must_be_open(case)
        case.state = "discarded"
        run.save()


def accept(run: Run) -> Verdict:
    """Commit what waits for a person. A person outranks the reviewer, but the gate's red or inconclusive stands."""
    case = run.case
    must_be_open(case)
    if case.tree == case.base:
        raise UsageError(f"Run {case.number} has no change to accept.", f"`dietrich show {case.number}` says why.")
    if run.undelivered():
        raise UsageError(f"The agent has not had your last instruction to {case.number}.", "Run `dietrich resume`.")
    who = run.repo.identity()
    verdict = run.judge_again()
    reviewed = {finding.key for finding in case.review.findings} if case.review else set()
    if case.review and case.review.tree not in ("", case.tree):
        run.caveat("The last edits were not reviewed.")
    if all(finding.status == "needs-you" or finding.key in reviewed for finding in verdict.blocking):
        waived = verdict.blocking
        case.waivers = [f"{finding.rule} by {who}: {text.some(finding.tests) or finding.what}" for finding in waived]
        verdict = land(run, verdict, waived)
    if verdict.commit:
        verdict = verdict.but(notes=[*verdict.notes, *(f"Accepted: {one}" for one in case.waivers)])
    else:
        case.waivers = []
        case.objections = verdict.blocking
        if case.tree != case.base:
            verdict = verdict.but(notes=[*verdict.notes, "`accept` waives only what needs you."])
    return finish.close(run, verdict, [])


def renew(run: Run, answer: str = "", rejudge: bool = False) -> None:
    """Make a run ready to go on, with a new budget of rounds. With other options, its work may pass as it is."""
    case = run.case
    must_be_open(case)
    if case.state != "queued":
        run.ledger.drop_instructions(case.number, "pause")
    if answer.strip():
        asked = next((one.what.partition(": ")[2] for one in case.verdict.findings if one.rule == "blocked"), None)
        instruct(run.ledger, case.number, "steer", f'To "{asked}": {answer}' if asked else answer)
    if case.round == 0 and not case.contract and not case.settings.include_dirty:
        opening.start_from_the_tip(run.repo, case)
        run.follow_base()
    if run.undelivered() or (case.state == "ended" and case.verdict.status != "inconclusive" and not rejudge):
        case.step = "work"
    case.last_round = case.round + case.settings.max_rounds
    case.idle_rounds = 0
    case.handed_back = []
