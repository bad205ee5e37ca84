"""Stores a plan's later steps as runs, and puts each on top of the one before."""

from dietrich.agents.prompts import render
from dietrich.base import text
from dietrich.git import branches
from dietrich.model.contract import Contract
from dietrich.model.run import RunRecord
from dietrich.run import lookup, rebase
from dietrich.run.context import Context
from dietrich.run.plans import creation


def store(context: Context) -> None:
    """Give each step within `max-steps` a run. After a kill, this stores only those that are still missing."""
    first = context.record
    stored = context.project.ledger.plan(first).steps
    for contract in first.then[len(stored) - 1 : first.settings.max_steps - 1]:
        step = successor(first, contract).but(after=[earlier.number for earlier in stored])
        stored.append(creation.store(context.project, step))


def successor(earlier: RunRecord, contract: Contract) -> RunRecord:
    """Return a record for further work on the same task, with the same options."""
    shared = {"task", "given", "root", "folder", "branch", "parent", "base", "from_foreign_text", "serious", "agent"}
    return RunRecord(
        **earlier.model_dump(include=shared),
        settings=earlier.settings.but(include_dirty=False),
        issue=earlier.issue,
        called_by_agent=earlier.called_by_agent,
        tree=earlier.base,
        last_round=earlier.settings.max_rounds,
        job=earlier.job or earlier.number,
        contract=contract,
    )


def add_for_found_bugs(context: Context) -> list[str]:
    """Make a step of each bug that the agent found while it wrote the first tests. Return a note on each."""
    record = context.record
    contract = context.state.contract
    if not contract.tests_first or record.job:
        return []
    limits = {} if contract.paths_are_a_guess else contract.model_dump(include={"boundaries", "paths"})
    step = Contract(task=record.task, off_limits=contract.off_limits, notes=contract.notes, **limits)
    context.state.extend_plan([step.but(outcome=render("bug", bug=bug).strip()) for bug in record.account.bugs])
    store(context)
    return [f"The agent reports a bug, which the new tests do not pin: {bug}" for bug in record.account.bugs]


def begin(context: Context) -> None:
    """Have a run that has not begun, or has begun early, build on what has landed in its plan and on its branch."""
    if context.record.follows:  # It builds on the pull request's head.
        return
    project = context.project
    ledger = project.ledger
    known_steering = context.state.contract.steering
    earlier = [step for step in ledger.plan(context.record).before(context.record) if step.stands]
    if earlier:
        branch, _ = lookup.branch_of(project.repo, earlier[-1])
        if lost := [step for step in earlier[:-1] if not lookup.on(project.repo, branches.ref(branch), step)]:
            raise lookup.gone(lost[0], [branch])
        steering = earlier[-1].contract_with(ledger.instructions(earlier[-1].number)).steering
        context.state.follow(branch, is_own_branch(earlier[-1], branch), steering)
    tip = project.repo.resolve(branches.ref(context.record.branch))
    if context.record.is_ahead:
        fallback = earlier[-1].verdict.commit if earlier else None
        if conflict := rebase.onto(context, tip or fallback or ledger.plan(context.record).first.parent):
            context.state.add_objection(conflict)
        context.state.catch_up(needs_a_turn=bool(conflict) or context.state.contract.steering != known_steering)
    elif tip:
        context.state.restart_from(tip)


def is_own_branch(landed: RunRecord, branch: str | None) -> bool:
    """Tell whether Dietrich made this branch for the run's task."""
    return branch == landed.verdict.branch and (landed.continues_own_branch or branch != landed.branch)


def announce(context: Context) -> None:
    plan = context.project.ledger.plan(context.record)
    if len(plan.steps) > 1:
        position = f"Step {plan.position(context.record)} of {len(plan.steps)}"
        context.project.emit("step", f"{position}: {text.one_line(context.record.goal, 300)}")
