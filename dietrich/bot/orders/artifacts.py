"""Writes the files that a job keeps of an order, because all else is lost with its runner.

Each function returns what the answer says of its file, in Markdown.
"""

import shlex
import time
from pathlib import Path

from dietrich import page
from dietrich.bot.orders.work import Work
from dietrich.git import diff
from dietrich.model.run import RunRecord
from dietrich.project import Project
from dietrich.report import markdown
from dietrich.run.controls.controls import current_change
from dietrich_adapters.secrets import scrub


def write_patch(file: Path, work: Work) -> str | None:
    """Write all steps as one patch, unless they were pushed or changed nothing."""
    if work.result or not (work.project and work.record):
        return None
    last = _last_step(work.project, work.record)
    if not (patch := diff.patch(work.project.repo, work.record.base, last.tree)):
        return None
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(scrub(patch.decode(errors="surrogateescape")).encode(errors="surrogateescape"))
    command = markdown.code(f"git apply {shlex.quote(file.name)}")
    return f"To take the work as it is, get the job's artifact, and run {command} on commit {work.record.parent[:10]}."


def write_page(file: Path, work: Work) -> str:
    if work.project and work.record:
        page.write(file, page.of_run(work.project, _last_step(work.project, work.record)))
    else:
        page.write(file, page.of_verdict(work.title, work.verdict, work.changes, time.monotonic() - work.started))
    return f"The artifact's {markdown.code(file.name)} shows the change and the evidence."


def _last_step(project: Project, first: RunRecord) -> RunRecord:
    steps = project.ledger.plan(project.ledger.run(first.number)).steps
    return current_change(project, next(step for step in reversed(steps) if step.state != "queued"))
