"""Ends a run: completes its verdict, stores it, and does what follows from it."""

import math
import os
import re
import shlex
from collections.abc import Sequence

from dietrich import config
from dietrich.agents.prompts import render
from dietrich.base import text
from dietrich.base.errors import DietrichError
from dietrich.git import diff
from dietrich.judge.gate_result import file_stats
from dietrich.model.events import Event
from dietrich.model.verdict import Finding, Verdict
from dietrich.project import Project
from dietrich.report import json_output
from dietrich.run.attempt import by_products
from dietrich.run.context import Context
from dietrich.run.plans import steps
from dietrich.run.publish.publish import at_the_end
from dietrich.voice import memory
from dietrich_adapters import process, secrets

NOTIFY_SECONDS = 30


def finish(context: Context, verdict: Verdict, notes: Sequence[str] = ()) -> Verdict:
    project = context.project
    record = context.record
    contract = context.state.contract
    if verdict.commit:  # What was waived, or came after the commit, blocks nothing now.
        is_users_word = project.settings.allow_known_failures and "allow_known_failures" in record.given
        overruled = verdict.findings if is_users_word else verdict.blocking
        project.ledger.set_aside([name for finding in overruled for name in finding.old_failures])
        verdict = verdict.but(
            findings=[finding.but(status=None) for finding in verdict.findings if finding.rule != "paused"]
        )
    dropped = [
        f"The planner proposed `{line}`, which nobody agreed to, so it was not run." for line in contract.proposed
    ]
    verdict = verdict.plus(not_checked=[*contract.caveats, *dropped, *record.caveats])
    if record.called_by_agent:
        head = project.repo.tree_of(project.repo.head())
        verdict = verdict.plus(
            not_checked=config.ignored_edits(project.repo, head, project.repo.prefix or record.folder)
        )
    if verdict.commit:
        verdict = verdict.with_notes(*steps.add_for_found_bugs(context))
    goes_on = verdict.commit and any(step.is_open for step in project.ledger.plan(context.record).after(record))
    if verdict.commit and verdict.branch and project.settings.pr and not goes_on and not record.follows:
        verdict = at_the_end(context, verdict)
    verdict = verdict.with_notes(*by_products.notes(project.repo, record), *notes)
    if verdict.commit:
        verdict = verdict.with_notes(*_save_lesson(context))
    files = verdict.files or file_stats(diff.changes(project.repo, record.base, record.tree))
    verdict = verdict.but(
        tree=record.tree,
        files=files,
        findings=[_naming_the_run(finding, record.number) for finding in verdict.findings],
        next=verdict.next or _next_command(context, verdict),
    )
    summary = f"{verdict.status}: {verdict.commit or next((found.what for found in verdict.blocking), 'no change')}"
    project.ledger.add_event(record.number, Event(kind="verdict", text=text.clip(summary, 4000)))
    context.state.finish(verdict)
    if goes_on:
        project.emit("note", f"Committed {verdict.commit:.10} on {verdict.branch or 'HEAD'}.")
    elif fault := notify(project, project.ledger.outcome(context.record), task=record.task):
        context.state.finish(verdict.with_notes(fault))
    return project.ledger.outcome(context.record)


def _naming_the_run(finding: Finding, number: str) -> Finding:
    """Without a number a command takes the latest run, which may be another one when the user types it."""
    if finding.rule == "review":  # Its words are the reviewer's.
        return finding
    return finding.but(fix=re.sub(r"`dietrich (accept|discard|pr|resume)\b(?! \d)", rf"\g<0> {number}", finding.fix))


def _save_lesson(context: Context) -> list[str]:
    """Remember the agent's lesson, and say so. An agent that has read a stranger's text writes nothing that lasts."""
    record = context.record
    is_foreign_event = re.match(r"pull_request|issue|workflow_run", os.environ.get("GITHUB_EVENT_NAME", ""))
    is_for_a_stranger = is_foreign_event or os.environ.get("CI_MERGE_REQUEST_IID")
    if not record.lesson or record.from_foreign_text or is_for_a_stranger:
        return []
    try:
        with context.project.ledger.lock("memory"):
            store = memory.of_repository(context.project.repo.common_dir)
            # Only a lesson ends with a run's number, so nothing that the user wrote is replaced.
            marks = tuple(f"({number})" for number in re.findall(r"\d{4}-\d+", record.outdated_lesson))
            outdated = [entry for entry in store.entries() if entry.endswith(marks)]
            store.add(f"{record.lesson} ({record.number})", replacing=outdated)
    except DietrichError as error:
        return [f"A lesson was not kept: {record.lesson} {error}"]
    return [f"Remembered: {record.lesson}", *(f"It replaces: {entry.removeprefix('- ')}" for entry in outdated)]


def notify(project: Project, verdict: Verdict, **fields: str) -> str | None:
    """Run the `notify` command, and return what went wrong. The verdict stands either way."""
    if not (command := project.settings.notify):
        return None
    stdin = process.Dialogue(json_output.dumps(verdict.model_dump() | fields) + "\n")
    root = project.repo.root
    done = process.run(command, cwd=root, env=secrets.environment(), timeout=NOTIFY_SECONDS, dialogue=stdin)
    return f"The `notify` command failed: {text.one_line(done.errors, 200) or done.code}" if done.code else None


def _next_command(context: Context, verdict: Verdict) -> str | None:
    record = context.record
    contract = context.state.contract
    has_only_prepared = contract.tests_first or (
        contract.repairs_tests and contract.outcome == render("repair").strip()
    )
    if verdict.commit and has_only_prepared and not record.then:
        if record.issue:
            return f"dietrich run --issue {record.issue.number}"
        return f"dietrich run {shlex.quote(text.one_line(next(iter(contract.later), record.task), 300))}"
    if verdict.commit and not record.amends and record.job and (earlier := context.earlier_runs):
        return f"git log -p --reverse {earlier[0].parent[:10]}..{verdict.commit[:10]}"
    if verdict.commit:
        return f"git show {verdict.commit[:10]}"
    if verdict.state == "discarded":
        return None
    rules = {finding.rule for finding in verdict.blocking}
    if limit := _higher_limit(context, rules):
        return f"dietrich resume {record.number} {limit}"
    can_go_on = verdict.state == "paused" or (verdict.status == "inconclusive" and rules != {"review-too-large"})
    if can_go_on or context.state.undelivered():
        return f"dietrich resume {record.number}"
    return f"dietrich {'show' if record.tree == record.base else 'diff'} {record.number}"


def _higher_limit(context: Context, rules: set[str]) -> str | None:
    """Return the flag that doubles a limit which is used up. Without it, `resume` would stop again at once."""
    settings = context.project.settings
    caller = context.caller
    if "out-of-time" in rules:
        return f"--max-time {math.ceil(2 * (context.seconds_of_earlier_steps + context.state.seconds))}"
    if "agent-over-budget" not in rules:
        return None
    if settings.max_tokens and caller.tokens >= settings.max_tokens:
        return f"--max-tokens {2 * caller.tokens}"
    return f"--budget {2 * max(settings.budget, caller.cost or 0, 0.01):.2f}" if settings.budget else None
