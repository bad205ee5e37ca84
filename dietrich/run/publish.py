"""Pushes a run's green branch and opens its pull request, for `run --pr`. Nothing else ever pushes."""

from dietrich import forge
from dietrich.base.errors import DietrichError, Inconclusive, UsageError
from dietrich.git import remotes
from dietrich.model.verdict import Finding, Verdict
from dietrich.project import Project
from dietrich.report import markdown
from dietrich.run.context import Context
from dietrich_adapters.forges.protocol import FORGE_ERRORS, Forge


def destination(project: Project) -> Forge:
    """This is called before the run too, so that no money is spent on one that could not be published."""
    if not project.repo.config(f"remote.{forge.remote(project.repo)}.url"):
        raise UsageError("--pr needs a remote, and there is none.", "Add one with `git remote add origin URL`.")
    if not (target := forge.find(project.repo, project.settings)).has_token:
        raise UsageError("--pr needs a token for the forge.", "Set DIETRICH_FORGE_TOKEN.")
    return target.forge


def publish(context: Context, verdict: Verdict, commit: str, branch: str) -> Verdict:
    repo = context.project.repo
    remote = forge.remote(repo)
    context.project.emit("phase", "Opening the pull request")
    try:
        client = destination(context.project)
        # Each fresh clone counts its runs from one, so another job may have taken the branch's name.
        if remotes.push_new(repo, remote, commit, branch):
            branch = f"{branch}-{commit[:7]}"
            if fault := remotes.push_new(repo, remote, commit, branch):
                raise UsageError(f"git could not push: {fault}", "")
        title = repo.subject(commit).replace("@", "@\u200b")  # So the title mentions nobody.
        body = _description(context, verdict)[: client.longest_body]
        address = client.open_pull(branch, context.record.branch, title, body)
    except (DietrichError, *FORGE_ERRORS) as error:
        cause = f"The commit is made, but no pull request was opened: {error}"
        return verdict.plus(
            [Finding.of(Inconclusive(cause, f"Fix that, and push {verdict.branch} yourself.", "forge"))]
        )
    return verdict.but(notes=[f"Pushed {branch}, and opened {address}"], pull_request=address, next=None)


def _description(context: Context, verdict: Verdict) -> str:
    record = context.record
    contract = context.state.contract
    fields = {
        "Verification": contract.verification,
        "Constraints": contract.constraints,
        "Boundaries": contract.boundaries,
        "Left for later": contract.later,
    }
    result = markdown.document(verdict.but(notes=[], cost_usd=record.cost))
    signature = f"*Run {record.number}, by {markdown.code(record.agent)}.*"
    return "\n\n".join([markdown.inline(contract.outcome), *markdown.lists(fields), result, signature])
