"""Creates the amendment for what is to be done on a pull request. It builds on the head that the forge has."""

from dietrich.agents.prompts import render
from dietrich.model.following import Following
from dietrich.model.run import RunRecord
from dietrich.model.verdict import Review
from dietrich.run.attempt import saving
from dietrich.run.controls import amend
from dietrich.run.follow.matters import Todo
from dietrich.run.follow.reading import Reading
from dietrich.run.plans import creation, steps


def create(now: Reading, earlier: RunRecord, todo: Todo) -> RunRecord:
    """`earlier` has the task, the contract and the options. In a CI job it is not in the ledger."""
    project = now.project
    repo = project.repo
    pull = now.pull
    follows = Following(
        url=pull.url,
        number=pull.number,
        remote=now.remote,
        is_from_fork=pull.is_from_fork,
        branch=pull.branch,
        base=pull.base,
        base_tip=now.base_tip,
        merge_base=now.merge_base,
        occasion=todo.occasion,
        matters=todo.matters,
        merged=todo.merged,
        conflicts=list(todo.conflicts),
    )
    outcome = " ".join(render("follow_outcome", follows=follows).split())
    contract = amend.contract_for(earlier.contract_with(project.ledger.instructions(earlier.number)), outcome)
    head = repo.tree_of(now.head)
    record = steps.successor(earlier, contract.but(may_change=[])).but(
        state="running",
        amends=earlier.number,
        follows=follows,
        from_foreign_text=True,
        branch=pull.branch,
        continues_own_branch=True,
        parent=now.head,
        base=head,
        tree=head,
    )
    if todo.merged:
        record = _as_a_merge(now, record, todo)
    record = creation.store(project, record)
    if todo.merged:
        saving.keep_tree(repo, record, todo.merged, "merged")
    return record


def _as_a_merge(now: Reading, record: RunRecord, todo: Todo) -> RunRecord:
    """The gate compares it with the base branch, and the reviewer reads only what is edited after git's merge."""
    base = now.project.repo.tree_of(now.base_tip)
    return record.but(
        contract=record.contract_with([]).but(subject=f"Merge {now.pull.base}", commit_type="chore"),
        base=base,
        tree=todo.merged,
        review=Review(base=base, tree=todo.merged),
        step="work" if todo.conflicts else "judge",
    )
