"""Pushes the branch of a pull request. It only creates or fast-forwards a branch, and never pushes to the base."""

import shlex
from contextlib import suppress
from dataclasses import dataclass

from dietrich import forge
from dietrich.base.errors import Inconclusive, UsageError
from dietrich.git import Repo, history, remotes
from dietrich.model.run import RunRecord
from dietrich.project import Project
from dietrich.run.publish import unpushed
from dietrich.run.publish.outgoing import Outgoing
from dietrich_adapters.forges.protocol import FORGE_ERRORS


@dataclass(frozen=True)
class Remote:
    route: forge.Route
    base: str
    base_tip: str
    tips: dict[str, str]
    """The commits of the branches that were fetched from where the pull request's branch goes."""

    @property
    def name(self) -> str:
        return self.route.push


def check_right_to_push(project: Project, target: forge.ForgeTarget, route: forge.Route) -> None:
    """git has credentials of its own, so it is asked too, if the token's user may not push."""
    with suppress(*FORGE_ERRORS):  # Whatever is wrong with the forge shows when the pull request is opened.
        if route.fork or not target.forge.refuses_pushes():
            return
        if not target.forge.refuses_dry_pushes or remotes.refusal_to_push(project.repo, route.push):
            commands = "`git remote add fork URL` and `git config remote.pushDefault fork`"
            cause = f"Your token's user may not push to {target.repository}, and git is set to push to no fork."
            raise UsageError(cause, f"Fork it on the forge, and run {commands}.")


def fetch(
    project: Project, target: forge.ForgeTarget, route: forge.Route, began_on: str | None, base: str | None, branch: str
) -> Remote:
    """Unless it is given, the base is the branch on which the task began, or its upstream, or the default branch."""
    repo = project.repo
    name = route.base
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
    pushed = remotes.fetch_branches(repo, route.push, [branch], as_pushed=True) if route.fork else tips
    return Remote(route, found, tips[found], pushed)


def head_of(repo: Repo, remote: str, branch: str, is_fork: bool = False) -> str:
    return _tip(remotes.fetch_branches(repo, remote, [branch], as_pushed=is_fork), remote, branch)


def tips_of(repo: Repo, route: forge.Route, branch: str, base: str) -> tuple[str, str]:
    """Fetch a pull request's branch and its base, with one connection where that can be done."""
    if route.fork:
        return head_of(repo, route.push, branch, is_fork=True), head_of(repo, route.base, base)
    tips = remotes.fetch_branches(repo, route.base, [branch, base])
    return _tip(tips, route.base, branch), _tip(tips, route.base, base)


def _tip(tips: dict[str, str], remote: str, branch: str) -> str:
    if branch not in tips:
        raise Inconclusive(f"{remote} has no branch {branch}.", "Restore it, and try again.", "forge")
    return tips[branch]


def branch_name(run: RunRecord) -> str:
    other_form = f"dietrich-{run.number}"
    return other_form if run.verdict.branch == other_form else f"dietrich/{run.number}"


def free_branch(remote: Remote, work: Outgoing, name: str, in_use: str | None) -> str:
    """Each fresh clone counts its runs from one, so another may have taken the name."""
    for branch in (name, f"{name}-{work.head[:7]}"):
        is_free = branch not in remote.tips or remote.tips[branch] in work.commits
        if is_free and branch not in (remote.base, in_use):
            return branch
    raise UsageError(f"The branch {branch} on {remote.name} is in use.", "Close its pull request, or delete it.")


def check_is_new(project: Project, remote: Remote, work: Outgoing, merged: list[RunRecord]) -> None:
    """After a squash or a rebase on the forge, the merged commits would be proposed a second time."""
    repo = project.repo
    if not work.commits:
        cause = f"{remote.base} on {remote.route.base} has this work already."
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
        known = {*work.commits, *agreed}
        private = unpushed.below(repo, remote.route, head, [remote.base_tip, *remote.tips.values()])
        unpushed.agree([commit for commit in private if commit.id not in known], ask)
    if head != tip:
        _push(project, remote.name, head, branch, tip)
    proposed = history.commits(repo, head, [remote.base_tip])
    return [commit for commit in proposed if commit.id not in work.commits]


def extend(project: Project, branch: str, began_at: str, commit: str) -> None:
    """Add the work to somebody's branch, if that is still where the work began. Only that state was tested."""
    name = forge.remote(project.repo)
    if (tip := remotes.fetch_branches(project.repo, name, [branch]).get(branch)) != began_at:
        change = f"has moved to {tip[:10]}" if tip else "was deleted"
        cause = f"Nothing was pushed, because the branch {branch} {change} during the work."
        raise Inconclusive(cause, "Give the order again, so that the work builds on the branch as it is now.", "forge")
    _push(project, name, commit, branch, began_at)


def _push(project: Project, remote: str, commit: str, branch: str, old: str | None) -> None:
    project.emit("remote", f"Pushing {branch} to {remote}")
    if fault := remotes.push(project.repo, remote, commit, branch, old):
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
