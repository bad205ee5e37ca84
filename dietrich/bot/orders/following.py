"""Follows from a CI job the pull requests that Dietrich has opened. The forge has all that must be remembered."""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from dietrich import forge
from dietrich.base.errors import DietrichError
from dietrich.base.signals import cancel_on_signals
from dietrich.bot import trusted
from dietrich.bot.orders.admission import own_login
from dietrich.bot.orders.work import FOR_EVERY_ORDER, as_the_bot
from dietrich.git import Repo
from dietrich.model.events import Emit
from dietrich.project import Project, project_folder
from dietrich.report import pull_request
from dietrich.run.follow.follower import Follower
from dietrich.run.follow.outcomes import Outcome
from dietrich.run.plans import creation
from dietrich.run.publish import issues, pushing
from dietrich_adapters.forges.protocol import Forge, ForgeError, Post, Proposal, Ticket


@contextmanager
def followers(repo: Repo, target: forge.ForgeTarget, flags: Mapping[str, Any], emit: Emit) -> Iterator[list[Follower]]:
    """Whatever event has started the job, each pull request is read as it is now."""
    repo = as_the_bot(repo, target)
    with forge.calling():
        login = own_login(target.forge, trusted.settings_without_repository(flags))
        pulls = [pull for pull in target.forge.open_proposals() if _is_dietrichs(pull, target.forge, login)]
    if not pulls:
        yield []
        return
    tip = pushing.head_of(repo, forge.remote(repo), forge.default_branch(target))
    folder = project_folder(repo)
    with ExitStack() as held:
        project = Project(
            repo, folder, trusted.settings_at(repo, tip, {**flags, **FOR_EVERY_ORDER}, folder, held), emit
        )
        held.enter_context(cancel_on_signals(project.cancel))
        yield [_follower(project, pull) for pull in pulls]


def _is_dietrichs(pull: Proposal, client: Forge, login: str) -> bool:
    """Any reader can open a pull request from one of his branches. A fork's code never runs in a job with secrets."""
    if pull.is_from_fork or not re.match(r"dietrich[/-]\d{4}-\d", pull.branch) or pull_request.BEGIN not in pull.body:
        return False
    with suppress(ForgeError):
        opening = Post(0, pull.author, pull.body, 0, 0, author_id=pull.author_id)
        return pull.author.lower() == login or client.may_write(opening, pull.number)
    return False


def _follower(project: Project, pull: Proposal) -> Follower:
    ticket = Ticket(pull.number, pull.url, pull.title, pull.body, is_open=True, is_pull=True)
    task = f"Bring pull request {pull.number} to where it can be merged."
    return Follower(project, creation.new_record(project, task, issues.shortened(ticket, [])), pull.number)


def has_work(follower: Follower) -> bool:
    try:
        return follower.has_work()
    except DietrichError as error:  # One pull request must not hold up the others.
        follower.project.emit("note", f"Pull request {follower.number}: {error}")
        return False


def catch_up(follower: Follower) -> Outcome:
    try:
        return follower.catch_up()
    except DietrichError as error:
        return Outcome("failed", "inconclusive", str(error))
