"""How a run ends: the last verdict, what else the user should know, and the next command."""

import shlex
import threading

from dietrich.base import text
from dietrich.git import diff
from dietrich.model.verdict import FileStat, Verdict
from dietrich.report import json_output
from dietrich.run import replies
from dietrich.run.context import Run
from dietrich_adapters import process, secrets

NOTIFY_SECONDS = 30


def close(run: Run, verdict: Verdict, notes: list[str]) -> Verdict:
    case = run.case
    contract = run.contract
    if verdict.commit:  # what was waived, or came after the commit, blocks nothing now
        verdict = verdict.but(findings=[one.but(status=None) for one in verdict.findings if one.rule != "paused"])
    dropped = [f"The planner proposed `{one}`, which nobody agreed to, so it was not run." for one in contract.proposed]
    verdict = verdict.plus(not_checked=[*contract.caveats, *dropped, *case.caveats])
    if verdict.commit and verdict.branch and run.settings.pr:
        from dietrich.run.publish import publish

        verdict = publish(run, verdict, verdict.commit, verdict.branch)
    later = [f"Left for later: {text.one_line(task, 200)}" for task in contract.later if verdict.commit]
    later += [f"`dietrich board add --later {case.number}` puts that on the board."] if later else []
    case.state = verdict.state
    case.verdict = verdict.but(
        tree=case.tree,
        files=verdict.files or FileStat.of(diff.changes(run.repo, case.base, case.tree)),
        notes=[*verdict.notes, *notes, *later, *(replies.save_lesson(run) if verdict.commit else [])],
        next=verdict.next or _next(run, verdict),
    )
    run.record("verdict", f"{verdict.status}: {verdict.commit or verdict.blocking[0].what}")
    run.save()
    if fault := _notify(run):
        case.verdict = case.verdict.but(notes=[*case.verdict.notes, fault])
        run.save()
    return case.outcome()


def _notify(run: Run) -> str | None:
    """Says what went wrong. The verdict stands either way."""
    if not (command := run.settings.notify):
        return None
    verdict = process.Dialogue(json_output.dumps(run.case.outcome().model_dump() | {"task": run.case.task}) + "\n")
    env = secrets.environment()
    unhalted = threading.Event()
    done = process.run(command, cwd=run.repo.root, env=env, timeout=NOTIFY_SECONDS, dialogue=verdict, cancel=unhalted)
    return f"The `notify` command failed: {text.one_line(done.errors, 200) or done.code}" if done.code else None


def _next(run: Run, verdict: Verdict) -> str | None:
    case = run.case
    if verdict.commit and run.contract.tests_first:
        return f"dietrich run {shlex.quote(text.one_line(next(iter(run.contract.later), case.task), 300))}"
    if verdict.commit:
        return f"git show {verdict.commit[:10]}"
    if verdict.state == "discarded":
        return None
    if verdict.state == "paused" or verdict.status == "inconclusive":
        # A run keeps its settings, so before its contract it is worth resuming only if the agent was at fault.
        resumable = case.contract or verdict.state == "paused" or verdict.blocking[0].rule.startswith("agent-")
        return f"dietrich resume {case.number}" if resumable else "dietrich doctor"
    return f"dietrich {'show' if case.tree == case.base else 'diff'} {case.number}"
