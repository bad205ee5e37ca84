"""Pushes the landed runs of one task, and opens or updates their pull request."""

import re
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any, Literal, NamedTuple

from dietrich import forge
from dietrich.base import text
from dietrich.base.errors import DietrichError, Inconclusive, UsageError
from dietrich.git import Files
from dietrich.model.plan import Plan
from dietrich.model.run import RunRecord
from dietrich.model.verdict import Finding, Verdict
from dietrich.project import Project
from dietrich.report import pull_request
from dietrich.run import lookup
from dietrich.run.context import Context, open_run
from dietrich.run.publish import outgoing, pushing, template, unpushed
from dietrich_adapters.forges.protocol import ForgeError, Proposal


class Options(NamedTuple):
    base: str | None = None
    new: bool = False
    """Open a new pull request, even if there is an open or a closed one."""
    ask: unpushed.Ask | None = None
    suffix: str = ""
    """It is appended to the name of a new branch."""
    context: Context | None = None
    """The run that this process has open."""
    forge_flags: Mapping[str, Any] = {}
    """The runs keep them, so that later commands find the pull request."""


class Published(NamedTuple):
    action: Literal["opened", "updated", "merged"]
    url: str
    branch: str
    runs: list[RunRecord]

    def __str__(self) -> str:
        if self.action == "merged":
            return f"{self.url} is merged, and nothing has landed since."
        return f"Pushed {self.branch}, and {self.action} {self.url}"


def publish(project: Project, record: RunRecord, options: Options) -> Published:
    """Publish all that has landed for this run's task. A second call adds what has landed since."""
    with project.ledger.lock("publish"):
        published = _publish(project, project.ledger.run(record.number), options)
        _record(project, published.runs, published.url, options.forge_flags)
    return published


def at_the_end(context: Context, verdict: Verdict) -> Verdict:
    """Publish for `--pr`. The run has its commit either way, so a failure becomes a finding."""
    project = context.project
    record = context.record.but(state="ended", verdict=verdict)
    try:
        with project.ledger.lock("publish"):
            published = _publish(project, record, Options(context=context))
            _record(project, [run for run in published.runs if run.number != record.number], published.url, {})
    except DietrichError as error:
        cause = f"The commit is made, but it is in no pull request: {error}"
        finding = Finding.of(Inconclusive(cause, "Fix that, and run `dietrich pr`.", "forge"))
        return verdict.plus([finding]).but(next=f"dietrich pr {record.number}")
    return verdict.but(notes=[str(published)], pull_request=published.url, next=f"dietrich follow {record.number}")


def _record(project: Project, runs: list[RunRecord], url: str, flags: Mapping[str, Any]) -> None:
    for run in runs:
        if run.verdict.pull_request != url or flags:
            with open_run(project, run, calls_agents=False) as context:
                context.state.record_pull_request(url, flags)


def _publish(project: Project, record: RunRecord, options: Options) -> Published:
    job = [lookup.as_it_stands(project.repo, run) for run in project.ledger.job(record)]
    _check_landed(record, job)
    target = forge.for_publishing(project.repo, project.settings, job[0].branch)
    # A run in an older pull request than the latest has been merged.
    runs = [run for run in job if run.landed and run.verdict.pull_request in (None, _latest_url(job))]
    with forge.calling():
        earlier = latest_pull(target, job)
        if earlier and earlier.state == "merged":
            merged = [run for run in runs if run.verdict.pull_request]
            runs = [run for run in runs if not run.verdict.pull_request]
            if not any(run.stands for run in runs):
                return Published("merged", earlier.url, earlier.branch, merged)
        elif earlier and earlier.state == "closed" and not options.new:
            remedy = f"Reopen it, or open another with `dietrich pr {record.number} --new`."
            raise UsageError(f"{earlier.url} was closed without a merge.", remedy)
        return _push_and_describe(project, target, job, runs, earlier, options)


def _check_landed(record: RunRecord, job: list[RunRecord]) -> None:
    if any(run.stands for run in job):
        return
    if any(run.landed for run in job):
        url = _latest_url(job)
        remedy = f"Close {url} yourself, if it is open." if url else 'Start anew: `dietrich "your task"`.'
        raise UsageError(f"Run {record.number} was undone, so there is nothing to publish.", remedy)
    raise UsageError(f"{record.number} has no commit to publish.", f"`dietrich show {record.number}` says why.")


def _latest_url(job: list[RunRecord]) -> str | None:
    return next(filter(None, (run.verdict.pull_request for run in reversed(job))), None)


def latest_pull(target: forge.ForgeTarget, job: list[RunRecord]) -> Proposal | None:
    if not (url := _latest_url(job)):
        return None
    pull = target.forge.proposal(int(url.rpartition("/")[2]))
    if not any(re.match(rf"dietrich[/-]{run.number}\b", pull.branch) for run in job):
        cause = f"The work is in {url}, and that number is another pull request in {target.repository}."
        raise UsageError(cause, "Check --repo and --api-url.")
    return pull


def _push_and_describe(
    project: Project,
    target: forge.ForgeTarget,
    job: list[RunRecord],
    runs: list[RunRecord],
    earlier: Proposal | None,
    options: Options,
) -> Published:
    still_open = earlier if earlier and earlier.state == "open" else None
    pull = None if options.new else still_open
    if pull and options.base not in (None, pull.base):
        raise UsageError(f"{pull.url} targets {pull.base}.", "Change that on the forge, or open another with --new.")
    branch = pull.branch if pull else pushing.branch_name(runs[0]) + options.suffix
    base = options.base or (pull.base if pull else None)
    route = route_of(project, target, job[0].branch, pull)
    if not pull:
        pushing.check_right_to_push(project, target, route)
    remote = pushing.fetch(project, target, route, job[0].branch, base, branch)
    work = outgoing.find(project.repo, runs, remote.base_tip)
    pushing.check_is_new(project, remote, work, merged=[run for run in job if run.landed and run not in runs])
    if not pull:
        branch = pushing.free_branch(remote, work, branch, still_open.branch if still_open else None)
    others = pushing.push(project, remote, work, branch, job[0].may_publish, options.ask)
    if not pull and branch in remote.tips:  # An earlier call may have been stopped just after it opened one.
        pull = target.forge.open_proposal_from(branch, route.fork)

    plan = Plan([run for run in job if not run.amends])
    shown = [(run, commit) for run in runs if (commit := work.commit_of(run))]
    form = "" if pull else _template(project, options.context, [run for run, _ in shown] or runs, remote.base_tip)
    before, after = pull_request.around(pull.body if pull else form)
    room = target.forge.longest_body - len(before + after)
    body = pull_request.description(plan, shown, list(map(str, others)), target.repository, room)
    if pull:
        target.forge.describe(pull.number, before + body + after)
        return Published("updated", pull.url, branch, runs)
    try:
        url = target.forge.open_pull(branch, route.fork, remote.base, _title(project, plan, shown), before + body)
    except ForgeError as error:
        cause = f"The branch {branch} is pushed, but its pull request could not be opened: {error}."
        remedy = "Open it on the forge, or allow DIETRICH_FORGE_TOKEN to open pull requests and try again."
        raise Inconclusive(cause, remedy, "forge") from None
    return Published("opened", url, branch, runs)


def route_of(project: Project, target: forge.ForgeTarget, began_on: str | None, pull: Proposal | None) -> forge.Route:
    """An open pull request stays where it is, though git may push elsewhere by now."""
    route = forge.route(project.repo, target, began_on)
    if pull and pull.is_from_fork and not route.fork:
        remedy = "Name the fork's remote with `git config remote.pushDefault NAME`."
        raise UsageError(f"{pull.url} comes from a fork, and git is set to push to none.", remedy)
    return forge.Route(route.base, route.base, None) if pull and route.fork and not pull.is_from_fork else route


def _template(project: Project, context: Context | None, runs: list[RunRecord], base_tip: str) -> str:
    if not (form := template.find(Files(project.repo, project.repo.tree_of(base_tip)))):
        return ""
    last = runs[-1].but(settings=project.settings)
    with nullcontext(context) if context else open_run(project, last, calls_agents=False) as opened:
        return template.filled(opened, form, runs)


def _title(project: Project, plan: Plan, shown: list[tuple[RunRecord, str]]) -> str:
    """Take the subject of the first commit that does more than add a repository's first tests."""
    ranked = sorted(shown, key=lambda pair: (not pair[0].stands, pair[0].contract_with([]).tests_first))
    subject = project.repo.subject(ranked[0][1]) if ranked else text.one_line(plan.first.goal, 72)
    return text.without_mentions(text.unlinked(subject, plan.first.task))
