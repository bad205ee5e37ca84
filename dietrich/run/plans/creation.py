"""Creates the record of a new run, from a task or from a review's findings. It first checks that the run can end."""

import os
import time
from dataclasses import replace
from typing import Any

from dietrich import config, forge
from dietrich.agents import choose
from dietrich.agents.prompts import render
from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich.checkouts import secret_files
from dietrich.checkouts.slots import Slot
from dietrich.git import Files, Repo, branches, diff, trees
from dietrich.model.intent import Issue
from dietrich.model.run import REFS, RunRecord
from dietrich.model.verdict import Finding, Review
from dietrich.project import Project
from dietrich.run.publish import pushing, unpushed
from dietrich.voice import soul

LONGEST_TASK = 100_000


def create(
    project: Project, task: str, issue: Issue | None = None, ask: unpushed.Ask | None = None, **fields: Any
) -> RunRecord:
    record = new_record(project, task, issue).but(**fields)
    check_requirements(project)
    return store(project, record.but(may_publish=unpushed.agree_before_run(project, ask)))


def new_record(project: Project, task: str, issue: Issue | None = None) -> RunRecord:
    """Return a record that has no number and is not in the ledger yet."""
    repo = project.repo
    if not task.strip():
        raise UsageError("The task is empty.", 'Say what you want, as in `dietrich "fix the failing test"`.')
    if len(task) > LONGEST_TASK:
        remedy = "Put the details in a committed file, and name that file in the task."
        raise UsageError(f"The task is longer than {LONGEST_TASK:,} characters.", remedy)
    head = check_repository(repo)
    base, caveats = _uncommitted_work(project, head) if project.settings.include_dirty else (repo.tree_of(head), [])
    return RunRecord(
        task=task.strip(),
        issue=issue,
        from_foreign_text=bool(issue),
        settings=project.settings,
        given=dict(project.given),
        root=str(repo.root),
        folder=project.folder,
        branch=repo.branch(),
        parent=head,
        base=base,
        tree=base,
        caveats=caveats,
        last_round=project.settings.max_rounds,
    )


def check_repository(repo: Repo) -> str:
    """Return HEAD, if a run can start here."""
    if not (head := repo.head()):
        raise UsageError("This repository has no commit yet.", "Make one: `git add -A && git commit -m Start`.")
    if operation := repo.operation():
        raise UsageError(f"A `git {operation}` is in progress.", f"Finish it, or run `git {operation} --abort`.")
    return head


def _uncommitted_work(project: Project, head: str) -> tuple[str, list[str]]:
    """Return the working tree without the new files that hold credentials, and a caveat that names those."""
    repo = project.repo
    tree = trees.snapshot(repo)
    changes = [change for change in diff.changes(repo, head, tree) if change.new]
    edited = []
    for change in changes:
        if change.old and secret_files.holds_credential("\n".join(line.text for line in change.lines("+"))):
            edited.append(change.path)
    if edited:
        cause = f"Your uncommitted edits to {text.some(edited)} hold a credential, and the run would commit them."
        raise UsageError(cause, "Take it out, or leave out --include-dirty.")
    new_files = [change.path for change in changes if not change.old]
    left_out = secret_files.with_credentials(Files(repo, tree), new_files)
    caveat = f"Left out of your uncommitted work, because it may hold a credential: {text.some(left_out)}."
    return trees.edit(repo, tree, dict.fromkeys(left_out)), [caveat] if left_out else []


def check_requirements(project: Project) -> None:
    """Raise now what would otherwise stop the run only at its end."""
    if Slot(project.repo.root.parent).is_in_use_by_an_agent:
        cause = "A run cannot start in the agent's checkout of another run."
        raise UsageError(cause, "Do the work yourself, as your brief says.")
    choose.check_names(project.settings)
    soul.find(project.settings, project.repo.root)  # This raises if the chosen SOUL.md is missing.
    project.repo.identity()  # This raises if git has no author.
    if project.settings.pr:
        target = forge.for_publishing(project.repo, project.settings)
        pushing.check_right_to_push(project, target, forge.route(project.repo, target, project.repo.branch()))


def store(project: Project, record: RunRecord) -> RunRecord:
    """Store the record under a number above all in the ledger and in git's refs, which can outlive the ledger."""
    repo = project.repo
    year = time.localtime().tm_year
    refs = repo.git("for-each-ref", "--format=%(refname)", f"{REFS}/{year}-*/base", f"refs/heads/dietrich/{year}-*")
    serials = [ref.partition(f"/{year}-")[2].partition("/")[0] for ref in refs.text.split()]
    highest_in_refs = max((int(serial) for serial in serials if serial.isdigit()), default=0)
    record = record.but(id=os.urandom(8).hex(), called_by_agent=record.called_by_agent or config.is_called_by_agent())
    record = project.ledger.add(record, highest_in_refs)
    if record.base == repo.tree_of(record.parent):
        branches.set_ref(repo, record.ref("base"), record.parent)
    else:
        repo.keep(record.ref("base"), record.base, record.parent, f"The base of {record.number}")
    return record


def project_starting_from(project: Project, tree: str) -> Project:
    """A run starts from HEAD or from the working tree, so `review --fix` must have reviewed one of them."""
    if tree == project.repo.tree_of(project.repo.head()):
        return project
    if tree == trees.snapshot(project.repo):
        return replace(project, settings=project.settings.but(include_dirty=True))
    raise UsageError(
        "--fix works on HEAD or on the working tree, and this target is neither.",
        "Check it out, and run `dietrich review HEAD --fix`.",
    )


def to_fix(findings: list[Finding]) -> dict[str, Any]:
    """Return the fields of a run that fixes a reviewer's findings. The tests that have proved one must then pass."""
    return {
        "task": render("fix", findings=findings),
        "from_foreign_text": True,
        "open_findings": findings,
        "review": Review(findings=[finding for finding in findings if finding.is_proved]),
    }
