"""Takes the commits of runs back with further commits. History is never rewritten."""

from contextlib import ExitStack, suppress

from dietrich.base import text
from dietrich.base.errors import DietrichError, UsageError
from dietrich.checkouts import bare
from dietrich.git import Repo, branches
from dietrich.model.run import RunRecord
from dietrich.project import Project
from dietrich.run.context import Context, open_run
from dietrich.run.landing import commit_message
from dietrich.voice import memory


def undo(project: Project, records: list[RunRecord]) -> tuple[list[RunRecord], str | None]:
    """Undo all of these steps or none, and discard those that have not landed.

    Return the undone ones, which then name their reverting commits, and the branch that holds those commits.
    """
    repo = project.repo
    with ExitStack() as held:
        contexts = [held.enter_context(open_run(project, record, calls_agents=False)) for record in records]
        lock = held.enter_context(project.ledger.lock("land"))
        if not (landed := [context for context in contexts if context.record.landed]):
            raise UsageError(f"Run {records[0].number} has no commit to undo.", "`dietrich status` lists the runs.")
        repo.identity()
        last = landed[-1].record
        branch = repo.branch() if repo.contains("HEAD", last.verdict.commit or "") else last.verdict.branch
        tip = repo.resolve(branches.ref(branch)) or ""
        if not (standing := [context for context in landed if not _is_undone(repo, context.record, tip)]):
            remedy = f"`git revert {last.undone:.10}` brings it back."
            raise UsageError(f"Run {last.number} was undone already.", remedy)
        _revert_all(standing, branch, tip, lock)
        for context in contexts:
            if context.record.is_open:
                context.state.discard()
    for context in standing:
        with project.ledger.lock("memory"), suppress(DietrichError):  # Most runs leave no lesson to forget.
            memory.of_repository(repo.common_dir).forget(f"({context.record.number})")
    return [context.record for context in standing], branch


def _is_undone(repo: Repo, record: RunRecord, tip: str) -> bool:
    if not tip or not repo.contains(tip, record.verdict.commit or ""):
        raise UsageError(
            f"The commit of {record.number} is not on this branch.",
            f"Switch to a branch that `git branch --contains {record.verdict.commit:.10}` lists.",
        )
    return bool(record.undone and repo.contains(tip, record.undone))


def _revert_all(contexts: list[Context], branch: str | None, tip: str, lock: int | None) -> None:
    newest_first = contexts[::-1]
    reverts = [tip]
    for context in newest_first:
        reverts.append(_revert(context, reverts[-1]))
    for context, revert in zip(newest_first, reverts[1:], strict=True):
        context.state.record_undo(revert)  # After a crash here, `_is_undone` sees that it is on no branch.
    if obstacle := branches.fast_forward(contexts[0].project.repo, branch, tip, reverts[-1], lock):
        for context in contexts:
            context.state.record_undo(None)
        commits = " ".join(revert[:10] for revert in reverts[1:])
        raise UsageError(f"Nothing was undone: {obstacle}.", f"Fix that, or run `git cherry-pick {commits}`.")


def _revert(context: Context, tip: str) -> str:
    """Make the reverting commit on top of `tip`, and move no branch."""
    record = context.record
    repo = context.project.repo
    commit = record.verdict.commit or ""
    tree, conflicts = bare.merge(context.project.repo, commit, tip, record.parent)
    if conflicts:
        cause = f"Later commits conflict with the undo, in {text.some(conflicts)}."
        raise UsageError(cause, f"Resolve that yourself with `git revert {commit[:10]}`.")
    if tree == repo.tree_of(tip):
        raise UsageError(
            f"The change of {record.number} is gone already.", f"`git log {commit[:10]}..` lists the commits since."
        )
    words = f'Revert "{repo.subject(commit)}"\n\nThis reverts commit {commit}.\n\nDietrich-Undo: {record.number}\n'
    if commit_message.is_sign_off_wanted(repo, record.settings.signoff):
        words = commit_message.signed_off(words, repo.identity())
    return branches.commit(repo, tree, tip, words)
