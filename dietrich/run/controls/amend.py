"""Creates the run that makes a further commit on one that has landed, from the user's words about it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dietrich.base.errors import UsageError
from dietrich.git import branches, diff
from dietrich.model.contract import Contract, defined_in
from dietrich.model.run import RunRecord
from dietrich.project import Project
from dietrich.run import lookup
from dietrich.run.context import Context
from dietrich.run.controls import resume
from dietrich.run.plans import creation, steps


def create(project: Project, amended: RunRecord, words: str, flags: Mapping[str, Any], **fields: Any) -> RunRecord:
    _check(amended, words)
    repo = project.repo
    options = resume.current_options(project, amended, flags) | {"include_dirty": False}
    project = replace(project, settings=amended.settings.but(**options))
    creation.check_repository(repo)
    creation.check_requirements(project)
    branch, found = lookup.branch_of(repo, amended, prefer_current=True)
    if found.revert:
        remedy = 'Start a new run: `dietrich "your task"`.'
        raise UsageError(f"Run {amended.number} was undone, so there is nothing to amend.", remedy)
    tip = repo.resolve(branches.ref(branch))
    contract = contract_for(amended.contract_with(project.ledger.instructions(amended.number)), words.strip())
    record = steps.successor(amended.but(settings=project.settings), contract).but(
        given=resume.given_with(project, amended, flags),
        agent=amended.agent if project.settings.agent == amended.settings.agent else "",
        amends=amended.number,
        open_findings=amended.verdict.open_findings,
        after=[run.number for run in project.ledger.job(amended) if run.stands],
        branch=branch,
        continues_own_branch=steps.is_own_branch(amended, branch),
        parent=tip,
        base=repo.tree_of(tip),
        tree=repo.tree_of(tip),
    )
    return creation.store(project, record.but(**fields))


def _check(amended: RunRecord, words: str) -> None:
    number = amended.number
    if not words.strip() or len(words) > creation.LONGEST_TASK:
        remedy = 'Say in a few sentences what should be different, as in `dietrich amend "rename it to total"`.'
        raise UsageError("The amendment is too long." if words.strip() else "The amendment is empty.", remedy)
    if amended.kind == "review" or amended.state == "discarded":
        raise UsageError(f"{number} has no commit to amend.", "`dietrich status` lists the runs.")
    if not amended.landed:
        command = f"steer --run {number}" if amended.state in ("queued", "running") else f"resume {number}"
        remedy = f"Give it your words with `dietrich {command} TEXT`, or name a run that has landed."
        raise UsageError(f"Run {number} has not landed.", remedy)


def contract_for(earlier: Contract, words: str) -> Contract:
    """The planner's boundaries were drawn for the earlier outcome, so only the user's own still hold."""
    kept = {"task", "verification", "commands", "constraints", "stop_when", "off_limits", "notes", "steering"}
    kept |= {"may_change", "ticket", "language", "unrelated_failures", "planners_commands", "consented"}
    if not earlier.paths_are_a_guess:
        kept |= {"boundaries", "paths"}
    return Contract(outcome=words, **earlier.model_dump(include=kept))


def declare_own_tests(context: Context) -> None:
    """Name the tests that the amended runs added. The user's correction may well change what they expect."""
    added = diff.text_of(context.assignment.earlier_changes(), "+")
    tests = [name for baseline in context.base.baselines() for name in baseline.result.tests]
    context.state.declare_test_changes(defined_in(added, tests)[:100])
