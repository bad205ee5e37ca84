"""Commits the tested tree, and moves the user's branch to it where that costs them nothing."""

import shlex
from collections.abc import Collection

from dietrich.base import text
from dietrich.git import branches, diff
from dietrich.model.verdict import Finding, Verdict
from dietrich.run import commit_hooks, stops
from dietrich.run.commit_message import message
from dietrich.run.context import Run
from dietrich.workspace.survey import recent_subjects
from dietrich_adapters import process


def land(run: Run, verdict: Verdict, waived: Collection[Finding] = ()) -> Verdict:
    """One run lands at a time. Whatever changes the tree on the way sends it through the gate again."""
    case = run.case
    accepted = {finding.key for finding in waived}
    with run.ledger.lock("land") as lock:
        while not (landed := already_landed(run, verdict)):
            tested = (case.base, case.tree)
            try:
                if conflict := _follow_branch(run):
                    return Verdict().plus([conflict])
                words = _prepare(run)
            except commit_hooks.HookRefused as refusal:
                return verdict.plus([refusal.finding])
            if case.tree == case.base:
                return stops.NOTHING_LEFT.but(next=f"dietrich discard {case.number}")
            if (case.base, case.tree) != tested:
                verdict = run.judge_again()
                if {finding.key for finding in verdict.blocking} - accepted:
                    return verdict
            if not _commit(run, words, verdict):
                return verdict.plus(stops.UNDELIVERED.findings)
            if not _moved_tip(run) and (landed := _place(run, verdict, str(case.commit), lock)):
                break
    return landed


def _commit(run: Run, words: str, verdict: Verdict) -> bool:
    """Unless an instruction has come in. The commit is on record before any branch moves."""
    case = run.case
    with run.ledger.lock(f"{case.number}-orders"):
        if run.undelivered():
            return False
        if process.HALT.is_set():
            raise process.Halted
        run.emit("phase", "Committing")
        commit = branches.commit(run.repo, case.tree, case.parent, words)
        branches.point(run.repo, case.ref("commit"), commit)
        case.commit = commit
        case.verdict = verdict
        run.save()
    return True


def own_branch(run: Run) -> str:
    """`dietrich/RUN`, unless a branch called `dietrich` is in the way."""
    return f"dietrich{'-' if run.repo.resolve('refs/heads/dietrich') else '/'}{run.case.number}"


def already_landed(run: Run, verdict: Verdict | None = None) -> Verdict | None:
    """A crash may have come between the move of a branch and its record."""
    case = run.case
    for branch in (case.branch, own_branch(run)) if case.commit else ():
        if case.commit and run.repo.contains(f"refs/heads/{branch}" if branch else "HEAD", case.commit):
            return (verdict or case.verdict).but(commit=case.commit, branch=branch, state="ended")
    return None


def _moved_tip(run: Run) -> str | None:
    """Where the user's branch is now, if that is not where the run began and the commit is to go there."""
    case = run.case
    repo = run.repo
    if run.settings.lands_apart or (not case.branch and repo.branch()):
        return None
    tip = repo.resolve(f"refs/heads/{case.branch}" if case.branch else "HEAD")
    return tip if tip and tip != case.parent and (case.branch or repo.contains(tip, case.parent)) else None


def _follow_branch(run: Run) -> Finding | None:
    """Put the change on top of a branch that has moved."""
    case = run.case
    repo = run.repo
    if not (tip := _moved_tip(run)):
        return None
    run.emit("note", f"{case.branch or 'HEAD'} has moved, so the change goes on top of {tip[:10]}.")
    work = repo.keep(case.ref("before-rebase"), case.tree, case.parent, case.number)
    tree, conflicts = run.workspace.merge(case.parent, tip, work)
    case.parent = tip
    case.base = repo.tree_of(tip)
    run.follow_base()
    run.keep(tree, "rebased")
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


def _prepare(run: Run) -> str:
    """The message. A hook may also change the candidate."""
    case = run.case
    changed = diff.changed_paths(run.repo, case.base, case.tree)
    recent = recent_subjects(run.repo, case.parent)
    tree, words = commit_hooks.before_commit(run, message(case, run.contract, changed, recent))
    if tree != case.tree:
        run.emit("note", "A commit hook changed the files, so they are tested again.")
        run.keep(tree, "hooked")
    return words


def _place(run: Run, verdict: Verdict, commit: str, lock: int | None) -> Verdict | None:
    """None if the branch moved at the last moment."""
    case = run.case
    repo = run.repo
    obstacle = run.settings.lands_apart or branches.fast_forward(repo, case.branch, case.parent, commit, lock)
    if not obstacle:
        if repo.head() == commit:
            commit_hooks.after_commit(run)
        return verdict.but(commit=commit, branch=case.branch)
    if _moved_tip(run):
        return None
    branch = own_branch(run)
    branches.point(repo, f"refs/heads/{branch}", commit)
    note = f"The commit is on the branch {branch}, and yours has not moved: {obstacle}."
    step = f"git {'show' if run.settings.include_dirty else 'merge'} {shlex.quote(branch)}"
    return verdict.but(commit=commit, branch=branch, notes=[*verdict.notes, note], next=step)
