"""Takes a run's commit back with another commit. History is never rewritten."""

from contextlib import suppress

from dietrich.base import text
from dietrich.base.errors import DietrichError, UsageError
from dietrich.git import branches
from dietrich.run.context import Run
from dietrich.voice import memory


def undo(run: Run) -> tuple[str, str | None]:
    """Gives the reverting commit and its branch."""
    case = run.case
    repo = run.repo
    commit = run.case.verdict.commit
    if not commit:
        raise UsageError(f"Run {case.number} has no commit to undo.", "`dietrich status` lists the runs.")
    repo.identity()
    with run.ledger.lock("land") as lock:
        branch = repo.branch() if repo.contains("HEAD", commit) else case.verdict.branch
        tip = repo.resolve(f"refs/heads/{branch}" if branch else "HEAD")
        if not tip or not repo.contains(tip, commit):
            raise UsageError(f"The commit of {case.number} is not on this branch.", "Switch to the branch that has it.")
        if case.undone and repo.contains(tip, case.undone):
            raise UsageError(
                f"Run {case.number} was undone already.", f"`git revert {case.undone[:10]}` brings it back."
            )
        tree, conflicts = run.workspace.merge(commit, tip, case.parent)
        if conflicts:
            cause = f"Later commits conflict with the undo, in {text.some(conflicts)}."
            raise UsageError(cause, f"Resolve that yourself with `git revert {commit[:10]}`.")
        if tree == repo.tree_of(tip):
            raise UsageError(f"The change of {case.number} is gone already.", "There is nothing to undo.")
        subject = repo.subject(commit)
        words = f'Revert "{subject}"\n\nThis reverts commit {commit}.\n\nDietrich-Undo: {case.number}\n'
        case.undone = branches.commit(repo, tree, tip, words)
        run.save()  # it counts only once it is on the branch
        if obstacle := branches.fast_forward(repo, branch, tip, case.undone, lock):
            undone = case.undone
            case.undone = None
            run.save()
            raise UsageError(
                f"Nothing was undone: {obstacle}.", f"See to that, or run `git cherry-pick {undone[:10]}`."
            )
    with run.ledger.lock("memory"), suppress(DietrichError):  # most runs leave no lesson
        memory.of_repository(repo.common_dir).forget(f"({case.number})")
    return case.undone, branch
