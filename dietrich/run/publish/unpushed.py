"""Keeps the user's own commits from being published unasked, since a push also sends a commit's ancestors."""

from collections.abc import Callable, Collection

from dietrich import forge
from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich.git import Repo, history, remotes
from dietrich.project import Project

Ask = Callable[[list[str]], bool]
"""Shows the commits, one a line, and returns whether they may be published."""


def agree_before_run(project: Project, ask: Ask | None) -> list[str]:
    """With `--pr`, settle this before any money is spent. Return the commits that the user has agreed to."""
    if not project.settings.pr or project.settings.include_unpushed:
        return []
    repo = project.repo
    route = forge.route(repo, forge.find(repo, project.settings), repo.branch())
    if not below(repo, route, "HEAD", []):
        return []
    # The clone may not know what the remote has, as in CI. For a detached HEAD, any branch may have it.
    tips = remotes.fetch_branches(repo, route.base, [repo.branch() or ""])
    return agree(below(repo, route, "HEAD", tips.values()), ask)


def below(repo: Repo, route: forge.Route, tip: str, fetched: Collection[str]) -> list[history.Commit]:
    """Return the commits up to `tip` that neither the project nor the fork has."""
    return history.commits(repo, tip, [f"--remotes={route.base}", f"--remotes={route.push}", *fetched])


def agree(commits: list[history.Commit], ask: Ask | None) -> list[str]:
    lines = list(map(str, commits))
    if commits and not (ask and ask(lines)):
        number = text.count(len(lines), "unpushed commit")
        cause = f"Nothing was pushed. The pull request would also publish {number} of yours: {text.some(lines)}."
        raise UsageError(cause, "Push that first, or allow it with --include-unpushed.")
    return [commit.id for commit in commits]
