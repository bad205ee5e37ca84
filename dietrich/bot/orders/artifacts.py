"""Writes the files that a job keeps of an order, because all else is lost with its runner."""

import time
from pathlib import Path

from dietrich import page
from dietrich.bot.orders.work import Work
from dietrich.git import diff
from dietrich.model.run import RunRecord
from dietrich.project import Project
from dietrich.run.controls import current_change
from dietrich_adapters.secrets import scrub


def write_patch(file: Path, work: Work) -> bool:
    """Write all steps as one patch, unless they were pushed. Return whether there was anything to write."""
    if work.result or not (work.project and work.record):
        return False
    last = _last_step(work.project, work.record)
    if patch := diff.patch(work.project.repo, work.record.base, last.tree):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(scrub(patch.decode(errors="surrogateescape")).encode(errors="surrogateescape"))
    return bool(patch)


def write_page(file: Path, work: Work) -> bool:
    if work.project and work.record:
        page.write(file, page.of_run(work.project, _last_step(work.project, work.record)))
    else:
        page.write(file, page.of_verdict(work.title, work.verdict, work.changes, time.monotonic() - work.started))
    return True


def _last_step(project: Project, first: RunRecord) -> RunRecord:
    steps = project.ledger.plan(project.ledger.run(first.number)).steps
    return current_change(project, next(step for step in reversed(steps) if step.state != "queued"))
