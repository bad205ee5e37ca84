"""Carries out an order, with an ordinary run or with the bot's review. The job's checkout stays as it is."""

import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from dietrich import forge
from dietrich.base import text
from dietrich.base.errors import Inconclusive, UsageError
from dietrich.base.signals import cancel_after, cancel_on_signals
from dietrich.bot import pull_request, trusted, waivers
from dietrich.bot.orders.admission import Order, own_login
from dietrich.bot.orders.task import task_and_issue
from dietrich.bot.posting import Posting
from dietrich.git import Change, Repo, diff
from dietrich.git.repo import OWN_IDENTITY
from dietrich.judge import Policy, WithoutRunning, judge
from dietrich.model.events import Emit
from dietrich.model.run import RunRecord
from dietrich.model.verdict import Verdict
from dietrich.project import Project, project_folder
from dietrich.run.context import open_run
from dietrich.run.plans import creation
from dietrich.run.publish import issues, pushing
from dietrich.run.publish.publish import Options, publish
from dietrich.run.work import work_off
from dietrich_adapters.forges.protocol import Job

# The commits stay on a branch of their own, until all steps are green and one push takes them to the forge.
FOR_EVERY_ORDER = {"branch": True, "pr": False, "include_dirty": False, "yes": True}
CANCELLED = Inconclusive("The job was cancelled, or its time ran out.", "Run it again, if need be with more time.")


@dataclass
class Work:
    """How far an order has come. It is filled in step by step, so that a failure loses nothing."""

    title: str
    """The heading of a review's page."""
    started: float = field(default_factory=time.monotonic)
    verdict: Verdict = field(default_factory=Verdict)
    result: str = ""
    """What the forge now has, in Markdown. It is empty unless the order was carried out."""
    is_posted: bool = False
    """The verdict is in the bot's summary."""
    project: Project | None = None
    record: RunRecord | None = None
    changes: list[Change] = field(default_factory=list)
    """The change that was reviewed."""
    waived: waivers.Held | None = None


def carry_out(
    repo: Repo, target: forge.ForgeTarget, order: Order, flags: Mapping[str, Any], emit: Emit, work: Work
) -> None:
    repo = as_the_bot(repo, target)
    default = forge.default_branch(target)
    tip = pushing.head_of(repo, forge.remote(repo), default)  # The job may have waited, so its checkout can be behind.
    with _project(repo, tip, order, {**flags, **FOR_EVERY_ORDER}, emit) as project:
        work.project = project
        if order.kind == "review":
            _review(project, target, order, work)
        elif order.kind == "accept":
            _accept(project, target, order, work)
        elif not order.pull:
            issues.check_is_untaken(project, target, order.ticket.number, order.words)
            if record := _run(project, target, order, default, tip, work):
                # Each job counts its runs from one, so the jobs of two issues would ask for the same branch.
                published = publish(project, record, Options(base=default, suffix=f"-issue-{order.ticket.number}"))
                work.verdict = work.verdict.but(pull_request=published.url, branch=published.branch)
                work.result = f"Opened {published.url}"
        elif order.pull.branch == default:
            cause = "This pull request comes from the default branch, and Dietrich never pushes to that."
            raise UsageError(cause, "Give the order on an issue.")
        else:
            head = pushing.head_of(repo, forge.remote(repo), order.pull.branch)
            if record := _run(project, target, order, order.pull.branch, head, work):
                _push(project, target, order.ticket.number, record, work)


def as_the_bot(repo: Repo, target: forge.ForgeTarget) -> Repo:
    """A runner's git has no login, and seldom knows an author."""
    repo = forge.logged_in(repo, target)
    if repo.config("user.email") or os.environ.get("GIT_AUTHOR_EMAIL"):
        return repo
    return replace(repo, env={**repo.env, **OWN_IDENTITY})


@contextmanager
def _project(repo: Repo, commit: str, order: Order, flags: Mapping[str, Any], emit: Emit) -> Iterator[Project]:
    """Open the project with the settings and the agent's scripts of this commit."""
    folder = project_folder(repo)
    with ExitStack() as held:
        settings = trusted.settings_at(repo, commit, flags, folder, held)
        if order.kind == "review" and order.words:
            instructions = settings.review_instructions
            for_all_files = f"{instructions.get('**', '')}\n\n{order.words}".strip()
            settings = settings.but(review_instructions=instructions | {"**": for_all_files})
        project = Project(repo, folder, settings, emit)
        if deadline := order.trigger.deadline:
            held.enter_context(cancel_after(deadline - time.time(), project.cancel))
        held.enter_context(cancel_on_signals(project.cancel))  # A job that is cancelled still answers.
        yield held.enter_context(project)


def _run(
    project: Project, target: forge.ForgeTarget, order: Order, branch: str, tip: str, work: Work
) -> RunRecord | None:
    """Carry out the order on top of this commit. Return the last step, if all have landed."""
    task, issue = task_and_issue(target.forge, order, own_login(target.forge, project.settings))
    tree = project.repo.tree_of(tip)
    start = {"branch": branch, "parent": tip, "base": tree, "tree": tree}
    work.record = creation.create(project, task, issue, None, state="running", **start)
    last = work_off(project, open_run(project, work.record), None)
    work.verdict = _without_advice_for_a_checkout(project.ledger.outcome(last))
    return last if last.landed and not project.ledger.plan(last).next else None


def _without_advice_for_a_checkout(verdict: Verdict) -> Verdict:
    """The next command and the sentences that name a run are about branches and a ledger that end with the runner."""
    runs = [run for run in (verdict.run, *(step.run for step in verdict.steps)) if run]
    notes = []
    for note in verdict.notes:
        if sentences := [part for part in re.split(r"(?<=\.) ", note) if not any(run in part for run in runs)]:
            notes.append(" ".join(sentences))
    cancelled = {"what": CANCELLED.cause, "why": "The work is not finished.", "fix": CANCELLED.remedy}
    findings = [finding.but(**cancelled) if finding.rule == "paused" else finding for finding in verdict.findings]
    return verdict.but(findings=findings, notes=notes, next=None)


def _push(project: Project, target: forge.ForgeTarget, number: int, last: RunRecord, work: Work) -> None:
    pull = target.forge.proposal(number)
    if pull.state != "open":
        cause = f"Nothing was pushed, because the pull request was {pull.state} during the work."
        raise Inconclusive(cause, "Give the order on an open one, or on an issue.", "forge")
    commit = last.verdict.commit or ""
    pushing.extend(project, pull.branch, project.ledger.plan(last).first.parent, commit)
    work.verdict = work.verdict.but(pull_request=pull.url, branch=pull.branch)
    work.result = f"Pushed {commit[:10]} to this pull request. `/dietrich review` judges all of it again."


def _accept(project: Project, target: forge.ForgeTarget, order: Order, work: Work) -> None:
    """Waive what the summary showed at the time of the order. None of the pull request's code runs."""
    pull = pull_request.find(replace(target, job=Job()), order.ticket.number, None)
    login = own_login(target.forge, project.settings)
    own = [post for post in target.forge.conversation(pull.number, is_pull=True) if post.author.lower() == login]
    summaries = [(post, held) for post in own if (held := waivers.Held.in_summary(post.body))]
    if not summaries:
        raise UsageError("Nothing on this pull request waits to be accepted.", "Read the bot's summary comment.")
    summary, held = summaries[0]
    if held.head != pull.head or summary.updated > order.trigger.post.created:
        cause = "The pull request or its verdict is newer than what you could have read."
        raise UsageError(cause, "Read the verdict on the latest commit, and order again.")
    if held.is_all and not target.job.is_the_status:
        target.forge.set_status(pull, "success", "accepted by a writer")
    work.waived = held
    work.verdict = Verdict.of()
    rest = "If the check's own job has failed, run it again." if held.is_all else "Other findings still count."
    work.result = f"Accepted {text.count(len(held.fingerprints), 'finding')} at {pull.head[:10]}. {rest}"


def _review(project: Project, target: forge.ForgeTarget, order: Order, work: Work) -> None:
    repo = project.repo
    pull = pull_request.find(replace(target, job=Job()), order.ticket.number, None)  # The event's head may be old.
    change = pull_request.fetch_change(repo, target.forge, pull)
    policy = Policy.for_people(project.settings, review=True)
    is_from_fork = bool(order.pull and order.pull.is_from_fork)
    if is_from_fork:
        policy = policy._replace(gate=WithoutRunning("a fork's code never runs in a job that has secrets"))
    intent, missing = pull_request.intent(repo, target.forge, pull)
    intent = intent.but(pull_request=pull_request.words(order.ticket.title, order.ticket.body))
    verdict, _ = judge(project, change, policy, intent=intent)
    work.verdict = waivers.applied(verdict, target.forge, pull, project.settings).plus(not_checked=missing)
    work.changes = diff.changes(repo, change.base, change.tree)
    if not is_from_fork:  # A verdict without tests must not replace the summary and the status of one with them.
        posting = Posting(target, pull, work.verdict, work.changes, project.settings)
        work.is_posted = posting.post() and not posting.notes
        work.verdict = work.verdict.with_notes(*posting.notes)
    if verdict.status == "red" or (verdict.status != "inconclusive" and not verdict.review_skipped):
        work.result = f"Judged commit {pull.head[:10]}."
