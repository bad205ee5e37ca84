"""Takes a run's commit back with another commit. History is never rewritten."""

from contextlib import suppress

from dietrich.base import text
from dietrich.base.errors import DietrichError, UsageError
from dietrich.git import branches
from dietrich.model.run import RunRecord
from dietrich.project import Project
from dietrich.run import commit_message
from dietrich.run.context import open_run
from dietrich.voice import memory


def undo(project: Project, record: RunRecord) -> tuple[RunRecord, str | None]:
    """Return the record, which then names the reverting commit, and the branch that holds that commit."""
    repo = project.repo
    number = record.number
    with open_run(project, record, calls_agents=False) as context, project.ledger.lock("land") as lock:
        record = context.record
        if not (commit := record.verdict.commit):
            raise UsageError(f"Run {number} has no commit to undo.", "`dietrich status` lists the runs.")
        repo.identity()
        branch = repo.branch() if repo.contains("HEAD", commit) else record.verdict.branch
        tip = repo.resolve(branches.ref(branch))
        if not tip or not repo.contains(tip, commit):
            raise UsageError(f"The commit of {number} is not on this branch.", "Switch to the branch that has it.")
        if record.undone and repo.contains(tip, record.undone):
            raise UsageError(f"Run {number} was undone already.", f"`git revert {record.undone[:10]}` brings it back.")
        tree, conflicts = context.workspace.merge(commit, tip, record.parent)
        if conflicts:
            cause = f"Later commits conflict with the undo, in {text.some(conflicts)}."
            raise UsageError(cause, f"Resolve that yourself with `git revert {commit[:10]}`.")
        if tree == repo.tree_of(tip):
            raise UsageError(f"The change of {number} is gone already.", "There is nothing to undo.")
        words = f'Revert "{repo.subject(commit)}"\n\nThis reverts commit {commit}.\n\nDietrich-Undo: {number}\n'
        if commit_message.is_sign_off_wanted(repo, record.settings.signoff):
            words = commit_message.signed_off(words, repo.identity())
        revert = branches.commit(repo, tree, tip, words)
        context.state.record_undo(revert)  # After a crash here, the check above sees that it is on no branch.
        if obstacle := branches.fast_forward(repo, branch, tip, revert, lock):
            context.state.record_undo(None)
            raise UsageError(f"Nothing was undone: {obstacle}.", f"Fix that, or run `git cherry-pick {revert[:10]}`.")
    with project.ledger.lock("memory"), suppress(DietrichError):  # Most runs leave no lesson to forget.
        memory.of_repository(repo.common_dir).forget(f"({number})")
    return context.record, branch
