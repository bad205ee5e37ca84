"""Takes out of the candidate what is not the agent's work, before the gate runs. The whole snapshot is kept."""

import shlex
from collections import defaultdict

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.git import Files, diff, trees
from dietrich.model.result import Result
from dietrich.model.run import LeftOut, Reason
from dietrich.model.verdict import Finding
from dietrich.run import briefing, by_products
from dietrich.run.by_products import Edits, Snapshot
from dietrich.run.context import Context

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


def leave_out_by_products(context: Context) -> None:
    record = context.record
    repo = context.project.repo
    if not (proposals := _proposals(context)):
        return
    if _edited(context, proposals) == record.base:
        proposals = _without_what_may_be_the_task(proposals)
    if not (proposals := _without_what_the_tests_need(context, proposals)):
        return
    ref = record.ref(f"snapshot-{record.tree[:7]}")
    repo.keep(ref, record.tree, record.parent, f"{record.number}, snapshot")
    context.state.leave_out({path: LeftOut(reason=why, ref=ref) for why, edits in proposals.items() for path in edits})
    context.state.keep_tree(_edited(context, proposals), f"round-{record.round}")


def notes(context: Context) -> list[str]:
    """Name what was left out in any round, and say where it is."""
    groups = defaultdict(list)
    for path, left_out in _still_left_out(context).items():
        groups[left_out].append(path)
    return [
        _SENTENCES[one.reason].format(paths=text.some(paths, 10))
        + (f" The agent's version: `git show {shlex.quote(f'{one.ref}:{paths[0]}')}`." if one.ref else "")
        for one, paths in groups.items()
    ]


def tell_the_agent(context: Context) -> None:
    """Its next checkout lacks what was left out, and it should know why."""
    if sentences := notes(context):
        what = "Dietrich changed what you left in the checkout."
        why = "Only work that was asked for is committed."
        fix = "If the task needs one of these, say so. A file that git ignores needs a change to .gitignore."
        context.state.add_objection(Finding(rule="left-out", what=what, why=why, fix=fix, detail="\n".join(sentences)))


def has_progressed(context: Context, start: str) -> bool:
    """Tell whether the agent has changed anything since `start`, other than making the same by-products again."""
    record = context.record
    left_out = {path for path, one in record.left_out.items() if one.reason not in (*_REPAIRS, "ignored")}
    return not left_out.issuperset(diff.changed_paths(context.project.repo, start, record.tree))


def _still_left_out(context: Context) -> dict[str, LeftOut]:
    record = context.record
    changed = set(diff.changed_paths(context.project.repo, record.base, record.tree)) if record.left_out else set()
    return {path: one for path, one in record.left_out.items() if one.reason in _REPAIRS or path not in changed}


def _proposals(context: Context) -> dict[Reason, Edits]:
    record = context.record
    repo = context.project.repo
    contract = context.state.contract
    request = [record.task, contract.outcome, *contract.steering, *contract.subgoals, *contract.paths]
    changes = diff.changes(repo, record.base, record.tree)
    snapshot = Snapshot(Files(repo, record.base), changes, "\n".join([*request, *context.project.settings.only]))
    converted = [] if by_products.is_about_line_endings(snapshot) else changes
    found: dict[Reason, Edits] = {
        "lock-file": by_products.lock_files(snapshot),
        "normalised": by_products.normalised(repo, converted),
        "suite": by_products.written_on_the_base(snapshot, _results_on_the_base(context)),
        "line-endings": by_products.line_endings(repo, converted),
        "mode": by_products.modes(snapshot),
    }
    if suspects := [path for path in by_products.possible_output(snapshot) if path not in found["suite"]]:
        without = trees.edit(repo, _edited(context, found), dict.fromkeys(suspects))
        found["suite"] |= by_products.written_again(suspects, _results(context, without))
    return {reason: edits for reason, edits in found.items() if edits}


def _edited(context: Context, proposals: dict[Reason, Edits]) -> str:
    merged: Edits = {}
    for reason, edits in proposals.items():
        for path, entry in edits.items():
            earlier = merged.setdefault(path, entry)
            if reason == "mode" and earlier and entry:
                merged[path] = earlier._replace(mode=entry.mode)
    return trees.edit(context.project.repo, context.record.tree, merged)


def _without_what_may_be_the_task(proposals: dict[Reason, Edits]) -> dict[Reason, Edits]:
    """If the agent did nothing else, then a changed mode, line ending or lock file was its work."""
    rest = {reason: edits for reason, edits in proposals.items() if reason not in _REPAIRS}
    rest["lock-file"] = {path: old for path, old in rest.get("lock-file", {}).items() if old is None}
    return {reason: edits for reason, edits in rest.items() if edits}


def _without_what_the_tests_need(context: Context, proposals: dict[Reason, Edits]) -> dict[Reason, Edits]:
    """Put back each kind of by-product without which the tests do worse. The gate reuses the runs that pass."""
    if _edited(context, proposals) == context.record.base:
        return proposals
    for reason in list(proposals):
        if not (faults := _faults(context, _edited(context, proposals))):
            break
        fewer = {other: edits for other, edits in proposals.items() if other != reason}
        if _faults(context, _edited(context, fewer)) < faults:
            proposals = fewer
    return proposals


def _faults(context: Context, tree: str) -> float:
    """Count the failing commands and tests, and the tracked files that are rewritten, such as a stale lock file."""
    if not (results := _results(context, tree)):
        return float("inf")
    always_touched = {path for result in _results_on_the_base(context) for path in result.touched}
    return sum((not one.clean) + len(one.failures) + len(set(one.touched) - always_touched) for one in results)


def _results_on_the_base(context: Context) -> list[Result]:
    return [one.result for one in briefing.baselines(context)]


def _results(context: Context, tree: str) -> list[Result]:
    """Return nothing if the commands cannot run. The gate will say why."""
    try:
        return [context.workspace.run(tree, command) for command in briefing.gate_commands(context)]
    except Inconclusive:
        return []
