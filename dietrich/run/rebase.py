"""Moves a run's work to another commit."""

from dietrich.base import text
from dietrich.checkouts import bare
from dietrich.model.verdict import Finding
from dietrich.run.context import Context


def onto(context: Context, tip: str) -> Finding | None:
    """Put the change on top of a branch that has moved. Return a finding if they conflict."""
    record = context.record
    if context.project.repo.tree_of(tip) == context.project.repo.tree_of(record.parent) == record.base:
        context.state.keep_tree(record.tree, "rebased", onto=tip)
        return None
    work = context.project.repo.keep(record.ref("before-rebase"), record.tree, record.parent, record.number)
    tree, conflicts = bare.merge(context.project.repo, record.parent, tip, work)
    context.state.keep_tree(tree, "rebased", onto=tip)
    if not conflicts:
        return None
    return Finding(
        rule="conflict",
        status="red",
        path=conflicts[0],
        what=f"The branch has moved, and the change conflicts with it in {text.some(conflicts)}.",
        why="The files now hold both sides, between conflict markers where both edited.",
        fix="Resolve the conflicts, and keep what each side meant.",
    )
