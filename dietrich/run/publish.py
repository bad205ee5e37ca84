"""`run --pr`: pushes the green branch and opens a pull request. Nothing else ever pushes."""

from dietrich import forge
from dietrich.base.errors import DietrichError, Inconclusive, UsageError
from dietrich.bot.pull_request import FORGE_ERRORS
from dietrich.git import Repo, remotes
from dietrich.model.settings import Settings
from dietrich.model.verdict import Finding, Verdict
from dietrich.report import markdown
from dietrich.run.context import Run


def destination(repo: Repo, settings: Settings) -> forge.ForgeTarget:
    """Asked before the run too, so that no money is spent on one that could not be published."""
    if not repo.config(f"remote.{forge.remote(repo)}.url"):
        raise UsageError("--pr needs a remote, and there is none.", "Add one with `git remote add origin URL`.")
    if not (found := forge.find(repo, settings)).token:
        raise UsageError("--pr needs a token for the forge.", "Set DIETRICH_FORGE_TOKEN.")
    return found


def publish(run: Run, verdict: Verdict, commit: str, branch: str) -> Verdict:
    repo = run.repo
    remote = forge.remote(run.repo)
    run.emit("phase", "Opening the pull request")
    try:
        client = destination(repo, run.settings).forge
        # Each fresh clone counts its runs from one, so another job may have taken the name.
        if remotes.push_new(repo, remote, commit, branch):
            branch = f"{branch}-{commit[:7]}"
            if fault := remotes.push_new(repo, remote, commit, branch):
                raise UsageError(f"git could not push: {fault}", "")
        title = repo.subject(commit).replace("@", "@\u200b")
        address = client.open_pull(branch, run.case.branch, title, _description(run, verdict)[: client.longest_body])
    except (DietrichError, *FORGE_ERRORS) as error:
        cause = f"The commit is made, but no pull request was opened: {error}"
        return verdict.plus(
            [Finding.of(Inconclusive(cause, f"Mend that, and push {verdict.branch} yourself.", "forge"))]
        )
    return verdict.but(notes=[f"Pushed {branch}, and opened {address}"], pull_request=address, next=None)


def _description(run: Run, verdict: Verdict) -> str:
    contract = run.contract
    fields = {
        "Verification": contract.verification,
        "Constraints": contract.constraints,
        "Boundaries": contract.boundaries,
        "Left for later": contract.later,
    }
    return "\n\n".join(
        [
            markdown.inline(contract.outcome),
            *markdown.lists(fields),
            markdown.document(verdict.but(notes=[], cost_usd=run.case.cost)),
            f"*Run {run.case.number}, by {markdown.code(run.case.agent)}.*",
        ]
    )
