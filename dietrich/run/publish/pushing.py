"""Pushes the branch of a pull request. It only creates or fast-forwards a branch, and never pushes to the base."""

import shlex
from dataclasses import dataclass

from dietrich import forge
from dietrich.base.errors import Inconclusive, UsageError
from dietrich.git import history, remotes
from dietrich.model.run import RunRecord
from dietrich.project import Project
from dietrich.run.publish import unpushed
from dietrich.run.publish.outgoing import Outgoing


@dataclass(frozen=True)
class Remote:
    name: str
    base: str
    tips: dict[str, str]
    """The commits of the branches that were fetched."""

    @property
    def base_tip(self) -> str:
        return self.tips[self.base]


def fetch(project: Project, target: forge.ForgeTarget, began_on: str | None, base: str | None, branch: str) -> Remote:
    """Unless it is given, the base is the branch on which the task began, or its upstream, or the default branch."""
    repo = project.repo
    name = forge.remote(repo)
    upstream = repo.config(f"branch.{began_on}.merge").removeprefix("refs/heads/")
    known = [base] if base else list(filter(None, [began_on, upstream]))
    bases = known or [forge.default_branch(target)]
    project.emit("remote", f"Fetching from {name}")
    tips = remotes.fetch_branches(repo, name, [*bases, branch])
    if not base and tips.keys().isdisjoint(bases):
        bases = [forge.default_branch(target)]
        tips |= remotes.fetch_branches(repo, name, bases)
    if not (found := next((choice for choice in bases if choice in tips), None)):
        raise UsageError(
            f"{name} has no branch {bases[0]}.", "Push it first, or name another with `dietrich pr --base BRANCH`."
        )
    return Remote(name, found, tips)


def branch_name(run: RunRecord) -> str:
    other_form = f"dietrich-{run.number}"
    return other_form if run.verdict.branch == other_form else f"dietrich/{run.number}"


def free_branch(remote: Remote, work: Outgoing, name: str, in_use: str | None) -> str:
    """Each fresh clone counts its runs from one, so another may have taken the name."""
    for branch in (name, f"{name}-{work.head[:7]}"):
        is_free = branch not in remote.tips or remote.tips[branch] in work.commits.values()
        if is_free and branch not in (remote.base, in_use):
            return branch
    raise UsageError(f"The branch {branch} on {remote.name} is in use.", "Close its pull request, or delete it.")


def check_is_new(project: Project, remote: Remote, work: Outgoing, merged: list[RunRecord]) -> None:
    """After a squash or a rebase on the forge, the merged commits would be proposed a second time."""
    repo = project.repo
    if not work.commits:
        cause = f"{remote.base} on {remote.name} has this work already."
        raise UsageError(cause, "A pull request needs a commit that its base lacks.")
    for commit in (run.verdict.commit or "" for run in reversed(merged)):
        if repo.contains(work.head, commit) and not repo.contains(remote.base_tip, commit):
            cause = "The earlier pull request was merged as other commits, and the new work builds on the old ones."
            command = f"git rebase --onto {remote.base_tip[:10]} {commit[:10]} {work.branch}"
            raise UsageError(cause, f"Run `{command}`, and then `dietrich pr` again.")


def push(
    project: Project, remote: Remote, work: Outgoing, branch: str, agreed: list[str], ask: unpushed.Ask | None
) -> list[history.Commit]:
    """Return the commits of the pull request that no run has made."""
    repo = project.repo
    tip = remote.tips.get(branch)
    head = _fast_forward_of(project, remote, work, branch) if tip else work.head
    if not project.settings.include_unpushed:
        known = {*work.commits.values(), *agreed}
        private = unpushed.below(repo, remote.name, head, remote.tips.values())
        unpushed.agree([commit for commit in private if commit.id not in known], ask)
    if head != tip:
        _push(project, remote.name, head, branch, is_new=not tip)
    proposed = history.commits(repo, head, [remote.base_tip])
    return [commit for commit in proposed if commit.id not in work.commits.values()]


def extend(project: Project, branch: str, began_at: str, commit: str) -> None:
    """Add the work to somebody's branch, if that is still where the work began. Only that state was tested."""
    name = forge.remote(project.repo)
    if (tip := remotes.fetch_branches(project.repo, name, [branch]).get(branch)) != began_at:
        change = f"has moved to {tip[:10]}" if tip else "was deleted"
        cause = f"Nothing was pushed, because the branch {branch} {change} during the work."
        raise Inconclusive(cause, "Give the order again, so that the work builds on the branch as it is now.", "forge")
    _push(project, name, commit, branch, is_new=False)


def _push(project: Project, remote: str, commit: str, branch: str, is_new: bool) -> None:
    project.emit("remote", f"Pushing {branch} to {remote}")
    if fault := remotes.push(project.repo, remote, commit, branch, is_new):
        raise Inconclusive(f"git could not push: {fault}", "Fix that, and try again.", "forge")


def _fast_forward_of(project: Project, remote: Remote, work: Outgoing, branch: str) -> str:
    """Return a commit that has both the work and all that is on the remote branch. The user may have merged them."""
    repo = project.repo
    tip = remote.tips[branch]
    for head in (tip, work.head, repo.resolve(work.ref) or ""):
        if repo.contains(head, tip) and repo.contains(head, work.head):
            return head
    cause = f"Nothing was pushed, because {branch} on {remote.name} has commits that your work does not build on."
    command = f"git switch {work.branch} && git pull --rebase {shlex.quote(remote.name)} {shlex.quote(branch)}"
    raise UsageError(cause, f"Run `{command}` and try again, or open another pull request with --new.")
