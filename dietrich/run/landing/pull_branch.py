"""Lands an amendment of `follow`, by a push to its pull request's branch."""

from contextlib import suppress

from dietrich import forge
from dietrich.base.errors import Inconclusive
from dietrich.git import branches, history, remotes
from dietrich.model.following import Following, answered_in
from dietrich.model.verdict import Verdict
from dietrich.run import lookup
from dietrich.run.context import Context
from dietrich.run.publish import pushing


def tip(context: Context, follows: Following) -> str:
    return pushing.head_of(context.project.repo, follows.remote, follows.branch, follows.is_from_fork)


def is_superseded(context: Context, follows: Following, new_tip: str) -> bool:
    """Another follower, or a person, may have been quicker."""
    repo = context.project.repo
    if follows.merged:
        return repo.contains(new_tip, follows.base_tip)
    answered = answered_in({commit.id: commit.lines for commit in history.commits(repo, new_tip, [follows.base_tip])})
    return not answered.keys().isdisjoint(follows.keys)


def push(context: Context, follows: Following, commit: str) -> bool:
    """Return False if the branch has moved."""
    project = context.project
    target = forge.for_publishing(project.repo, project.settings, project.ledger.job(context.record)[0].branch)
    with forge.calling():
        state = target.forge.proposal(follows.number).state
    if state != "open":
        remedy = f"`dietrich diff {context.record.number}` shows the work."
        raise Inconclusive(f"Nothing was pushed, because the pull request was {state} meanwhile.", remedy, "forge")
    project.emit("remote", f"Pushing {follows.branch} to {follows.remote}")
    fault = remotes.push(project.repo, follows.remote, commit, follows.branch, context.record.parent)
    if fault and tip(context, follows) == context.record.parent:
        raise Inconclusive(f"git could not push: {fault}", "Fix that, and run `dietrich follow` again.", "forge")
    return not fault


def has_commit(context: Context, follows: Following) -> str | None:
    """Return the run's commit, if it has arrived. A kill may have come just after the push."""
    found = lookup.on(context.project.repo, tip(context, follows), context.record)
    return found.commit if found else None


def landed(context: Context, follows: Following, verdict: Verdict, commit: str, own_branch: str) -> Verdict:
    """The local branch of that name gets the commit too, if nothing of the user's is in the way."""
    branch = follows.branch if _bring_up_to_date(context, follows.branch, commit) else own_branch
    if branch == own_branch:
        branches.set_ref(context.project.repo, branches.ref(branch), commit)
    verdict = verdict.but(commit=commit, branch=branch, pull_request=follows.url, state="ended")
    return verdict.with_notes(f"Pushed {commit[:10]} to {follows.url}")


def _bring_up_to_date(context: Context, branch: str, commit: str) -> bool:
    repo = context.project.repo
    if not (local := repo.resolve(branches.ref(branch))):
        with suppress(Inconclusive):  # A branch called `dietrich` may be in the way.
            branches.set_ref(repo, branches.ref(branch), commit)
    elif local != commit and repo.contains(commit, local):
        branches.fast_forward(repo, branch, local, commit, None)
    return repo.contains(branches.ref(branch), commit)
