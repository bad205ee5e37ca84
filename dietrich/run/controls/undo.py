"""Takes the commits of runs back with further commits. History is never rewritten."""

from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import NamedTuple

from dietrich.base import text
from dietrich.base.errors import DietrichError, UsageError
from dietrich.checkouts import bare
from dietrich.git import branches
from dietrich.git.targets import Target
from dietrich.judge import Policy, judge
from dietrich.model.run import RunRecord
from dietrich.model.verdict import Finding, Verdict
from dietrich.project import Project
from dietrich.run import lookup
from dietrich.run.context import Context, open_run
from dietrich.run.landing import commit_message
from dietrich.voice import memory

# The other rules judge what an author has written, and a revert has none.
_FAILURES = {
    "tests-fail",
    "build-fails",
    "check-fails",
    "suite-timeout",
    "report-broken",
    "no-report",
    "does-not-parse",
}


class Undone(NamedTuple):
    runs: list[RunRecord]
    """They name their reverting commits. There are none if the verdict is not green."""
    branch: str | None
    verdict: Verdict


def undo(project: Project, records: list[RunRecord]) -> Undone:
    """Undo all of these steps or none, and discard those that have not landed."""
    repo = project.repo
    with ExitStack() as held:
        contexts = [held.enter_context(open_run(project, record, calls_agents=False)) for record in records]
        lock = held.enter_context(project.ledger.lock("land"))
        if not (landed := [context for context in contexts if context.record.landed]):
            raise UsageError(f"Run {records[0].number} has no commit to undo.", "`dietrich status` lists the runs.")
        repo.identity()
        branch, last = lookup.branch_of(repo, landed[-1].record, prefer_current=True)
        tip = repo.resolve(branches.ref(branch)) or ""
        standing = []
        reverts = [tip]
        for context in reversed(landed):
            if (found := lookup.on(repo, tip, context.record)) and not found.revert:
                standing.append(context)
                reverts.append(_revert(context, found.commit, reverts[-1]))
        if not standing:
            remedy = f"`git revert {last.revert:.10}` brings it back."
            raise UsageError(f"Run {landed[-1].record.number} was undone already.", remedy)
        verdict = _tested(standing[-1], tip, reverts[1:])
        if verdict.status != "green":
            return Undone([], branch, verdict)
        _land(standing, branch, reverts, lock)
        for context in contexts:
            if context.record.is_open:
                context.state.discard()
    for context in standing:
        with project.ledger.lock("memory"), suppress(DietrichError):  # Most runs leave no lesson to forget.
            memory.of_repository(repo.common_dir).forget(f"({context.record.number})")
    return Undone([context.record for context in reversed(standing)], branch, verdict)


def _revert(context: Context, commit: str, tip: str) -> str:
    """Make the reverting commit on top of `tip`, and move no branch.

    It reverts what the run committed, because `commit` may also hold other work that was squashed into it.
    """
    record = context.record
    repo = context.project.repo
    if record.merges:
        cause = f"Run {record.number} merged {record.merges.base} in, so a revert would take back that branch's work."
        raise UsageError(cause, "Name another run. `dietrich status` lists them.")
    own = repo.resolve(record.verdict.commit or "") or commit
    tree, conflicts = bare.merge(repo, own, tip, repo.resolve(f"{own}^") or "")
    if conflicts:
        cause = f"Later commits conflict with the undo, in {text.some(conflicts)}."
        raise UsageError(cause, f"Resolve that yourself with `git revert {commit[:10]}`.")
    if tree == repo.tree_of(tip):
        raise UsageError(
            f"The change of {record.number} is gone already.", f"`git log {commit[:10]}..` lists the commits since."
        )
    trailers = "\n".join(lookup.trailers(record, "Undo"))
    words = f'Revert "{repo.subject(own)}"\n\nThis reverts commit {commit}.\n\n{trailers}\n'
    if commit_message.is_sign_off_wanted(repo, record.settings.signoff):
        words = commit_message.signed_off(words, repo.identity())
    return branches.commit(repo, tree, [tip], words)


def _tested(oldest: Context, tip: str, reverts: list[str]) -> Verdict:
    """What failed before the run may fail again, and what fails now may go on failing. Nothing else may."""
    repo = oldest.project.repo
    tree = repo.tree_of(reverts[-1])
    settings = oldest.project.settings.but(allow_known_failures=True, allow_test_changes=["**"], proof="off", only=[])
    with replace(oldest.project, settings=settings) as project:
        project.emit("phase", "Testing the revert")
        verdict = _failures_since(project, tip, tree)
        if verdict.status == "green":
            return verdict
        before = oldest.record.parent
        is_as_before = repo.tree_of(before) == tree
        since_then = Verdict.of() if is_as_before else _failures_since(project, before, tree)
    if since_then.status == "green":
        notes = [f"As before the run: {finding.what}" for finding in verdict.blocking]
        return verdict.but(findings=[], notes=notes).plus()
    by_hand = f"git cherry-pick {' '.join(revert[:10] for revert in reverts)}"
    fix = f"Nothing was undone. Give the undo to an agent as a task, or make it all the same with `{by_hand}`."
    return since_then.but(findings=[finding.but(fix=fix) for finding in since_then.findings], tree=tree, files=[])


def _failures_since(project: Project, commit: str, tree: str) -> Verdict:
    verdict, _ = judge(project, Target(commit, project.repo.tree_of(commit), tree), Policy())
    return Verdict(evidence=verdict.evidence).plus(filter(_counts, verdict.blocking))


def _counts(finding: Finding) -> bool:
    is_untested = finding.status == "inconclusive" and finding.rule != "no-test-command"
    return finding.rule in _FAILURES or is_untested


def _land(newest_first: list[Context], branch: str | None, reverts: list[str], lock: int | None) -> None:
    """`reverts` begins with the branch's tip."""
    for context, revert in zip(newest_first, reverts[1:], strict=True):
        context.state.record_undo(revert)  # After a crash here, the history shows that it is on no branch.
    if obstacle := branches.fast_forward(newest_first[0].project.repo, branch, reverts[0], reverts[-1], lock):
        for context in newest_first:
            context.state.record_undo(None)
        commits = " ".join(revert[:10] for revert in reverts[1:])
        raise UsageError(f"Nothing was undone: {obstacle}.", f"Fix that, or run `git cherry-pick {commits}`.")
