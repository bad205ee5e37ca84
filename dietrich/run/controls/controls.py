"""What a person can do with a run, from any terminal."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from dietrich import config
from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich.ledger import Ledger
from dietrich.model.run import InstructionKind, RunRecord
from dietrich.model.verdict import Verdict
from dietrich.project import Project
from dietrich.run import stops
from dietrich.run.context import Context, judge_candidate, leave_out_by_products, open_run
from dietrich.run.finish import finish
from dietrich.run.landing.landing import already_landed, land
from dietrich.run.plans.creation import LONGEST_TASK

SECONDS_TO_STOP = 60


def must_be_open(record: RunRecord) -> None:
    number = record.number
    if record.kind == "review":
        raise UsageError(f"{number} is the review of a commit, not a run.", "`dietrich review HEAD --fix` starts one.")
    if record.landed:
        remedy = f"`dietrich amend {number} TEXT` adds to it, and `dietrich undo {number}` takes it back."
        raise UsageError(f"Run {number} has landed already.", remedy)
    if record.state == "discarded":
        raise UsageError(f"Run {number} was discarded.", f"`dietrich diff {number}` still shows its change.")


def instruct(ledger: Ledger, number: str, kind: InstructionKind, words: str, command: str = "") -> None:
    """Store an instruction under the lock that a run holds while it commits, so that it is in time or refused."""
    if not words.strip() or len(words) > LONGEST_TASK:
        fault = f"longer than {LONGEST_TASK:,} characters" if words.strip() else "empty"
        raise UsageError(
            f"The instruction is {fault}.", 'Say it in a few sentences, as in `dietrich steer "use no loop"`.'
        )
    with ledger.lock(f"{number}-orders"):
        must_be_open(record := ledger.stored(number))
        if record.commit and record.state == "running":
            raise UsageError(
                f"Run {number} has made its commit already.", f"When it ends, run `dietrich amend {number} TEXT`."
            )
        ledger.add_instruction(number, kind, words.strip(), command)


def widen(ledger: Ledger, number: str, patterns: list[str]) -> None:
    """Add to the contract's boundaries. Unlike other instructions, this needs no further round."""
    for pattern in config.of_flags({"only": patterns}, [])["only"]:
        instruct(ledger, number, "allow", pattern)


def remove_subgoals(ledger: Ledger, record: RunRecord, position: int | None) -> None:
    """Remove the subgoal at this position, counted from 1, or else all of them."""
    must_be_open(record)
    ids = [instruction.id for instruction in ledger.instructions(record.number) if instruction.kind == "subgoal"]
    if position is not None and not 1 <= position <= len(ids):
        raise UsageError(f"There is no subgoal {position}.", f"`dietrich subgoal --run {record.number}` lists them.")
    ledger.drop_instructions(record.number, "subgoal", ids[position - 1] if position else None)


def pause(project: Project, record: RunRecord) -> RunRecord:
    """Return when the agent has been stopped and its work is kept."""
    must_be_open(record)
    if record.state not in ("running", "queued"):
        cause = f"Run {record.number} is not at work: it is {record.status_word}."
        raise UsageError(cause, f"`dietrich resume {record.number}` goes on with it.")
    with _stopped(project, record) as context:
        if context.record.state in ("queued", "interrupted"):
            context.state.finish(stops.PAUSED)
        return context.record


def discard(project: Project, record: RunRecord) -> RunRecord:
    """The run's trees stay under their refs until `gc` finds them old."""
    if record.kind != "review":
        must_be_open(record)
    with _stopped(project, record) as context:
        if not context.record.landed and (landed := already_landed(context)):
            finish(context, landed)
        if context.record.landed:
            must_be_open(context.record)
        context.state.discard()
        return context.record


def discard_rest(project: Project, record: RunRecord) -> list[RunRecord]:
    """Discard this step and all after it. The later ones go first, so that none of them can start meanwhile."""
    later = [step for step in project.ledger.plan(record).after(record) if step.is_open]
    return [discard(project, step) for step in reversed([record, *later])][::-1]


@contextmanager
def _stopped(project: Project, record: RunRecord) -> Iterator[Context]:
    """Ask the process that works on the run to stop, and take the run over."""
    project.ledger.add_instruction(record.number, "pause", "")
    deadline = time.monotonic() + SECONDS_TO_STOP
    while project.ledger.is_locked(record.number) and time.monotonic() < deadline:
        time.sleep(0.05)
    with open_run(project, record, calls_agents=False) as context:
        yield context


def accept(project: Project, record: RunRecord) -> Verdict:
    """Commit what waits for a person. A person overrules the reviewer, but not a red or inconclusive gate."""
    with open_run(project, record, calls_agents=False) as context:
        must_be_open(context.record)
        if context.record.is_ahead:
            cause = f"Run {record.number} began before the step before it had landed, and has not been judged."
            raise UsageError(cause, f"Run `dietrich resume {record.number}`.")
        if context.record.tree != context.record.base:
            leave_out_by_products(context)
        record = context.record
        if record.tree == record.base:
            raise UsageError(
                f"Run {record.number} has no change to accept.", f"`dietrich show {record.number}` says why."
            )
        if context.state.undelivered():
            raise UsageError(
                f"The agent has not had your last instruction to {record.number}.",
                f"Run `dietrich resume {record.number}`.",
            )
        who = project.repo.identity()
        verdict = record.verdict_on_tree
        if not verdict or any(
            finding.status != "needs-you" for finding in verdict.blocking
        ):  # Its cause may have gone.
            verdict = judge_candidate(context, keep_review=True)
        from_review = {finding.key for finding in record.review.findings} if record.review else set()
        if record.review and record.review.tree not in ("", record.tree):
            context.state.add_caveat("The last edits were not reviewed.")
        waived = verdict.blocking
        if all(finding.status == "needs-you" or finding.key in from_review for finding in waived):
            context.state.waive([f"{found.rule} by {who}: {text.some(found.tests) or found.what}" for found in waived])
            verdict = land(context, verdict, waived)
        if verdict.commit:
            return finish(context, verdict, [f"Accepted: {waiver}" for waiver in context.record.waivers])
        context.state.withdraw_waivers(verdict)
        has_change = context.record.tree != context.record.base
        is_unexplained = has_change and not verdict.next
        notes = ["`accept` overrules only a needs-you, not a red or inconclusive gate."] if is_unexplained else []
        return finish(context, verdict, notes)


def current_change(project: Project, record: RunRecord) -> RunRecord:
    """Return the record with all that its agent has written, even if the run was killed."""
    if record.may_have_unsaved_work:
        with open_run(project, record, calls_agents=False) as context:
            record = context.record
    if not project.repo.resolve(record.tree, "tree"):
        cause = f"The change of {record.number} is gone: it was discarded, and `dietrich gc` has freed it."
        raise UsageError(cause, f"`dietrich show {record.number}` still shows its verdict.")
    return record
