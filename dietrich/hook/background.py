"""The post-commit hook: a review that nobody waits for. Its findings go into the ledger."""

from dietrich.base.errors import Inconclusive
from dietrich.checkouts.leftovers import detach
from dietrich.git import targets
from dietrich.judge import Policy, judge
from dietrich.model.run import RunRecord
from dietrich.model.verdict import Finding
from dietrich.project import Project
from dietrich.run.context import open_run
from dietrich.run.plans import creation


def review_commit(project: Project, revision: str) -> None:
    """A hook manager names no commit and waits for the hook. Then this starts itself again in the background."""
    repo = project.repo
    if not revision:
        if repo.operation() not in ("rebase", "am"):
            detach("hook", "run", "post-commit", repo.head() or "HEAD")
        return
    commit = targets.commit(repo, revision)
    target = targets.between(repo, repo.resolve(f"{commit}^"), commit)
    subject = repo.git("log", "-1", "--no-show-signature", "--format=%h %s", commit).text
    record = RunRecord(
        kind="review",
        task=f"Review of {subject}",
        settings=project.settings,
        root=str(repo.root),
        folder=project.folder,
        parent=target.parent or "",
        base=target.base,
        tree=target.tree,
    )
    with open_run(project, creation.store(project, record)) as context:
        context.state.start()
        verdict, _ = judge(context.project, target, Policy("skip", "if-available", "if-confined"))
        if verdict.review_skipped:
            error = Inconclusive("Nobody reviewed the commit.", "Run `dietrich doctor`.", "agent-not-installed")
            verdict = verdict.plus([Finding.of(error)])
        context.state.record_usage(verdict.cost_usd, 0, [])
        context.state.finish(verdict)
