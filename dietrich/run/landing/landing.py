"""Commits the tested tree, and moves the user's branch to it if that cannot harm their work."""

import shlex
from collections.abc import Collection

from dietrich.base.errors import Inconclusive
from dietrich.git import branches, diff, trees
from dietrich.model.verdict import Finding, Verdict
from dietrich.run import lookup, rebase, stops
from dietrich.run.attempt import by_products
from dietrich.run.context import Context, judge_candidate
from dietrich.run.landing import commit_hooks, commit_message, pull_branch
from dietrich.suites.survey import recent_subjects
from dietrich_adapters import process


def land(context: Context, verdict: Verdict, waived: Collection[Finding] = ()) -> Verdict:
    """One run lands at a time. Whatever changes the tree on the way sends it through the gate again."""
    accepted = {finding.key for finding in waived}
    with context.project.ledger.lock("land", cancel=context.project.cancel) as lock:
        while not (landed := already_landed(context, verdict)):
            tested = context.record
            tip = _moved_tip(context)
            if tip and tested.follows and pull_branch.is_superseded(context, tested.follows, tip):
                return stops.SUPERSEDED
            if lost := _earlier_run_that_is_lost(context):
                return lost
            if tip:
                moved = f"{tested.branch or 'HEAD'} has moved, so the change goes on top of {tip[:10]}."
                context.project.emit("note", moved)
                if conflict := rebase.onto(context, tip):
                    return Verdict.of(conflict)
            obstacle = _obstacle_for_hooks(context)
            try:
                words = _run_commit_hooks(context, verdict, on_own_branch=bool(obstacle))
            except commit_hooks.HookRefused as refusal:
                return verdict.plus(refusal.verdict.findings).but(next=refusal.verdict.next)
            record = context.record
            if record.tree == record.base:
                return stops.NOTHING_LEFT.but(next=f"dietrich discard {record.number}")
            if record.base != tested.base or record.tree != tested.tree:
                verdict = judge_candidate(context, keep_review=True)
                if {finding.key for finding in verdict.blocking} - accepted:
                    return verdict
                words = commit_message.with_proof(record, words, verdict)
            if not (commit := _commit(context, words, verdict)):
                return verdict.plus(stops.UNDELIVERED.findings)
            if landed := _move_branch(context, verdict, commit, lock, obstacle):
                break
    return landed


def already_landed(context: Context, verdict: Verdict | None = None) -> Verdict | None:
    """Return the verdict if the run's commit is on a branch. A crash may have come just after the branch moved."""
    record = context.record
    if not record.commit:
        return None
    verdict = verdict or record.verdict
    if follows := record.follows:
        commit = pull_branch.has_commit(context, follows)
        return pull_branch.landed(context, follows, verdict, commit, _own_branch(context)) if commit else None
    for branch in (record.branch, _own_branch(context)):
        if found := lookup.on(context.project.repo, branches.ref(branch), record):
            return verdict.but(commit=found.commit, branch=branch, state="ended")
    return None


def _earlier_run_that_is_lost(context: Context) -> Verdict | None:
    """An amendment needs the run that it corrects, and a step needs those before it, unless the user has undone one."""
    record = context.record
    repo = context.project.repo
    if record.follows or not record.job:
        return None
    tip = branches.ref(record.branch) if repo.resolve(branches.ref(record.branch)) else record.parent
    for run in [context.project.ledger.stored(record.amends)] if record.amends else context.earlier_runs:
        if not lookup.stands_on(repo, tip, run):
            cause = f"This builds on run {run.number}, whose change is no longer on {record.branch or 'HEAD'}."
            remedy = f"Bring it back with `git cherry-pick {run.verdict.commit:.10}`, and run `dietrich resume`."
            return Verdict.of(Finding.of(Inconclusive(cause, remedy))).but(next=f"dietrich discard {record.number}")
    return None


def _own_branch(context: Context) -> str:
    """Return `dietrich/RUN`, or `dietrich-RUN` if a branch called `dietrich` is in the way."""
    return f"dietrich{'-' if context.project.repo.resolve('refs/heads/dietrich') else '/'}{context.record.number}"


def _moved_tip(context: Context) -> str | None:
    """Return the tip of the user's branch, if the commit is to go there and the branch has moved."""
    record = context.record
    repo = context.project.repo
    if record.follows:
        head = pull_branch.tip(context, record.follows)
        return head if head != record.parent else None
    if record.reason_for_own_branch or (not record.branch and repo.branch()):
        return None
    tip = repo.resolve(branches.ref(record.branch))
    return tip if tip and tip != record.parent and (record.branch or repo.contains(tip, record.parent)) else None


def _obstacle_for_hooks(context: Context) -> str | None:
    """Return why the commit will go on its own branch. That is settled first, as a hook may read the name."""
    record = context.record
    if reason := record.reason_for_own_branch:
        return reason
    if record.follows or not commit_hooks.are_installed(context):
        return None
    return branches.obstacle(context.project.repo, record.branch, record.parent, record.tree)


def _run_commit_hooks(context: Context, verdict: Verdict, on_own_branch: bool) -> str:
    """Return the commit message as the hooks leave it. A hook may also change the candidate."""
    record = context.record
    repo = context.project.repo
    changes = diff.changes(repo, record.base, record.tree)
    messages = commit_message.wordings(record, context.state.contract, changes, recent_subjects(repo, record.parent))
    messages = [commit_message.with_proof(record, message, verdict) for message in messages]
    if commit_message.is_sign_off_wanted(repo, context.project.settings.signoff):
        signer = repo.identity()
        messages = [commit_message.signed_off(message, signer) for message in messages]
    if not commit_hooks.are_installed(context):
        return messages[0]
    own = _own_branch(context)
    branch, other = (own, record.branch) if on_own_branch else (record.branch, own)
    tree, words = commit_hooks.before_commit(context, messages, branch, other)
    tree = trees.edit(repo, tree, by_products.normalised(repo, diff.changes(repo, record.tree, tree)))
    if tree != record.tree:
        context.project.emit("note", "A commit hook changed the files, so they are tested again.")
        context.state.keep_tree(tree, "hooked")
    return words


def _commit(context: Context, words: str, verdict: Verdict) -> str | None:
    """Make the commit and record it. Return None if an instruction has come in that the agent has not had."""
    project = context.project
    record = context.record
    with project.ledger.lock(f"{record.number}-orders"):
        if context.state.undelivered():
            return None
        if project.cancel.is_set():
            raise process.Cancelled
        project.emit("phase", "Committing")
        parents = [record.parent, record.merges.base_tip] if record.merges else [record.parent]
        commit = branches.commit(project.repo, record.tree, parents, words)
        branches.set_ref(project.repo, record.ref("commit"), commit)
        context.state.record_commit(commit, verdict)
    return commit


def _move_branch(
    context: Context, verdict: Verdict, commit: str, lock: int | None, obstacle: str | None
) -> Verdict | None:
    """Put the commit on the user's branch, or else on its own. Return None if the user's moved at the last moment."""
    record = context.record
    repo = context.project.repo
    settings = context.project.settings
    if follows := record.follows:
        is_pushed = pull_branch.push(context, follows, commit)
        return pull_branch.landed(context, follows, verdict, commit, _own_branch(context)) if is_pushed else None
    obstacle = obstacle or branches.fast_forward(repo, record.branch, record.parent, commit, lock)
    if not obstacle:
        commit_hooks.after_commit(context, commit)
        is_elsewhere = record.continues_own_branch and record.branch != repo.branch()
        step = f"git merge {shlex.quote(record.branch or commit)}" if is_elsewhere else None
        return verdict.but(commit=commit, branch=record.branch, next=step)
    if _moved_tip(context):
        return None
    branch = _own_branch(context)
    branches.set_ref(repo, branches.ref(branch), commit)
    note = f"The commit is on the branch {branch}, and yours has not moved: {obstacle}."
    step = f"git {'show' if settings.include_dirty else 'merge'} {shlex.quote(branch)}"
    return verdict.but(commit=commit, branch=branch, next=step).with_notes(note)
