"""Takes out of the candidate what is not the agent's work, before the gate runs. The whole snapshot is kept."""

import shlex
from collections import defaultdict

from dietrich.base import text
from dietrich.git import Repo, diff, trees
from dietrich.model.run import LeftOut, Reason, RunRecord
from dietrich.model.verdict import Finding
from dietrich.run.attempt import by_products, saving
from dietrich.run.attempt.assignment import Assignment
from dietrich.run.attempt.by_products import Edits, Snapshot
from dietrich.run.attempt.saving import Work
from dietrich_adapters.ecosystems.files import name_of

_SENTENCES: dict[Reason, str] = {
    "ignored": "Not in the change, because git ignores it: {paths}.",
    "suite": "Left out of the change, because the tests write it: {paths}.",
    "lock-file": "Left out of the change, because no manifest or task calls for that lock file: {paths}.",
    "normalised": "Left out of the change, because git only converted its line endings: {paths}.",
    "line-endings": "The line endings were put back as they were in {paths}.",
    "mode": "The executable bit was put back on {paths}.",
}
_REPAIRS = ("line-endings", "mode")
"""The file stays in the change."""


def without_by_products(assignment: Assignment) -> Work | None:
    """Return None if the run's tree has none."""
    record = assignment.record
    repo = assignment.project.repo
    found = _by_products(assignment)
    if found and _edited(repo, record.tree, found) == record.base:
        found = _without_what_may_be_the_task(found)
    if not found:
        return None
    ref = saving.keep_tree(repo, record, record.tree, "snapshot")
    tree = _edited(repo, record.tree, found)
    saving.keep_tree(repo, record, tree, f"round-{record.round}")
    return Work(tree, {path: LeftOut(reason=reason, ref=ref) for reason, edits in found.items() for path in edits})


def notes(repo: Repo, record: RunRecord) -> list[str]:
    """Name what was left out in any round and is not in the change now, and say where it is."""
    changed = set(diff.changed_paths(repo, record.base, record.tree)) if record.left_out else set()
    groups = defaultdict(list)
    for path, left_out in record.left_out.items():
        if left_out.reason in _REPAIRS or path not in changed:
            groups[left_out].append(path)
    sentences = []
    for left_out, paths in groups.items():
        sentence = _SENTENCES[left_out.reason].format(paths=text.some(paths, 10))
        if left_out.ref:
            sentence += f" The agent's version: `git show {shlex.quote(f'{left_out.ref}:{paths[0]}')}`."
        sentences.append(sentence)
    return sentences


def finding_for_the_agent(repo: Repo, record: RunRecord) -> Finding | None:
    """Its next checkout lacks what was left out, and it should know why."""
    if not (sentences := notes(repo, record)):
        return None
    return Finding(
        rule="left-out",
        what="Dietrich changed what you left in the checkout.",
        why="Only work that was asked for is committed.",
        fix="If the task needs one of these, say so. A file that git ignores needs a change to .gitignore.",
        detail="\n".join(sentences),
    )


def has_progressed(assignment: Assignment, tree: str) -> bool:
    """Tell whether the agent has changed anything in its turn, other than making the same by-products again."""
    record = assignment.record
    known = {path for path, left_out in record.left_out.items() if left_out.reason not in (*_REPAIRS, "ignored")}
    return not known.issuperset(diff.changed_paths(assignment.project.repo, record.tree, tree))


def _by_products(assignment: Assignment) -> dict[Reason, Edits]:
    record = assignment.record
    repo = assignment.project.repo
    contract = assignment.contract
    request = [record.task, contract.outcome, *contract.steering, *contract.subgoals, *contract.paths]
    request += assignment.project.settings.only
    changes = diff.changes(repo, record.base, record.tree)
    snapshot = Snapshot(assignment.base.survey.tree, changes, "\n".join(request), contract)
    changes_attributes = any(name_of(change.path) == ".gitattributes" for change in changes)
    converted = [] if changes_attributes or "line-endings" in contract.may_change else changes
    found: dict[Reason, Edits] = {
        "lock-file": by_products.lock_files(snapshot),
        "normalised": by_products.normalised(repo, converted),
        "suite": by_products.written_on_the_base(snapshot, [baseline.result for baseline in assignment.baselines]),
        "line-endings": by_products.line_endings(snapshot, converted),
        "mode": by_products.modes(snapshot),
    }
    return {reason: edits for reason, edits in found.items() if edits}


def _edited(repo: Repo, tree: str, found: dict[Reason, Edits]) -> str:
    merged: Edits = {}
    for reason, edits in found.items():
        for path, entry in edits.items():
            earlier = merged.setdefault(path, entry)
            if reason == "mode" and earlier and entry:
                merged[path] = earlier._replace(mode=entry.mode)
    return trees.edit(repo, tree, merged)


def _without_what_may_be_the_task(found: dict[Reason, Edits]) -> dict[Reason, Edits]:
    """If the agent did nothing else, then a changed mode, line ending or lock file was its work."""
    rest = {reason: edits for reason, edits in found.items() if reason not in _REPAIRS}
    rest["lock-file"] = {path: old for path, old in rest.get("lock-file", {}).items() if old is None}
    return {reason: edits for reason, edits in rest.items() if edits}
