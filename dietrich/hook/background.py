"""post-commit: a review that nobody waits for. Its findings go into the ledger."""

from dietrich import judge
from dietrich.agents.caller import AgentCaller
from dietrich.base.errors import Inconclusive
from dietrich.git import Repo, diff, targets
from dietrich.ledger import Ledger
from dietrich.model.run import RunRecord
from dietrich.model.settings import Settings
from dietrich.model.verdict import FileStat, Finding, Verdict
from dietrich.run import opening
from dietrich.run.context import open_run


def review_commit(repo: Repo, ledger: Ledger, settings: Settings, folder: str, commit: str) -> None:
    parent, base, tree = targets.between(repo, repo.resolve(f"{commit}^"), commit)
    subject = repo.git("log", "-1", "--no-show-signature", "--format=%h %s", commit).text
    case = RunRecord(kind="review", task=f"Review of {subject}", settings=settings, root=str(repo.root), folder=folder)
    case.parent = parent or ""
    case.base = base
    case.tree = tree
    opening.file_case(repo, ledger, case)
    with open_run(repo, ledger, case) as run:
        case.state = "running"
        caller = AgentCaller(settings.budget, run.emit)
        run.save()
        verdict = Verdict(tree=tree, files=FileStat.of(diff.changes(repo, base, tree)), not_checked=[judge.NO_TESTS])
        review = judge.if_available(run.workspace, base, tree, verdict, caller)
        if not judge.was_reviewed(verdict := judge.merged(verdict, review, "needs-you")) and not review.tree:
            verdict = verdict.plus(
                [Finding.of(Inconclusive("Nobody reviewed it.", "Run `dietrich doctor`.", "agent-not-installed"))]
            )
        case.state = "ended"
        case.cost = caller.cost
        case.verdict = verdict
        run.save()
