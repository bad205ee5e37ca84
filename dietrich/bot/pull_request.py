"""Finds a pull request, reads what it is for, and fetches its commits, also into a shallow clone."""

import re
from contextlib import suppress

from dietrich.base import text
from dietrich.base.errors import Inconclusive, UsageError
from dietrich.forge import ForgeTarget, remote
from dietrich.git import Repo, history, remotes, targets
from dietrich.model.intent import Intent
from dietrich_adapters.forges.protocol import FORGE_ERRORS, Forge, Pull

LONGEST_BODY = 8_000
_COMMIT_ID = re.compile(r"[0-9a-f]{40,64}")


def find(target: ForgeTarget, asked: int | None, otherwise: int | None) -> Pull:
    """Return the pull request at the commit that this job is for. The job's variables serve if the forge fails."""
    job = target.job
    if not (number := asked or job.number or otherwise):
        raise UsageError("This job is not for a pull request.", "Run it on one, or give --pr N.")
    is_own = asked in (None, job.number)  # The job's commits belong only to its own pull request.
    head = job.first_job_head or (job.head if is_own else None)
    try:
        pull = target.forge.pull(number)
        pull = Pull(number, head or pull.head, pull.base)
    except FORGE_ERRORS as error:
        if not (head and job.base and is_own):
            cause = f"Pull request {number} of {target.repository} cannot be read: {error}."
            raise Inconclusive(cause, "Check the number, --api-url and DIETRICH_FORGE_TOKEN.", "forge") from None
        pull = Pull(number, head, job.base)
    if not all(_COMMIT_ID.fullmatch(str(commit)) for commit in (pull.head, pull.base)):
        raise Inconclusive("The forge names no commits for this pull request.", "Check --api-url.", "forge")
    return pull


def of_job(repo: Repo, target: ForgeTarget, asked: int | None, otherwise: int | None) -> Pull:
    """Like `find`, but also for a merge queue, and for a branch whose pull request is not open or cannot be read."""
    job = target.job
    if asked or not job.head or not _COMMIT_ID.fullmatch(job.head):
        return find(target, asked, otherwise)
    if job.is_in_queue and _COMMIT_ID.fullmatch(str(job.base)):
        return Pull(0, job.head, str(job.base))
    if not job.base_branch:
        return find(target, asked, otherwise)
    if job.number:
        with suppress(Inconclusive):
            return find(target, asked, otherwise)
    return Pull(job.number or 0, job.head, _tip(repo, job.base_branch))


def _tip(repo: Repo, branch: str) -> str:
    """A runner may keep its clone between jobs, so what the clone knows of the branch serves only if a fetch fails."""
    origin = remote(repo)
    with suppress(Inconclusive, KeyError):
        return remotes.fetch_branches(repo, origin, [branch])[branch]
    if known := repo.resolve(f"refs/remotes/{origin}/{branch}"):
        return known
    raise Inconclusive(f"The branch {branch} cannot be fetched from {origin}.", "Fetch it before this step.", "git")


def words(title: str, body: str) -> str:
    return f"Title: {text.one_line(text.escaped(title), 300)}\n\n{text.visible(body, LONGEST_BODY)}".strip()


def intent(repo: Repo, forge: Forge, pull: Pull) -> tuple[Intent, list[str]]:
    """Return what the author says of the change, and a sentence on each part of that which cannot be read."""
    found = Intent()
    missing = []
    try:
        found = found.but(pull_request=words(*forge.title_and_body(pull)))
    except FORGE_ERRORS as error:
        missing.append(f"The reviewer did not get the pull request's text, which cannot be read: {error}.")
    try:
        if remotes.is_shallow(repo):
            messages = forge.commit_messages(pull)[-history.MOST_MESSAGES :]
            found = found.but(commit_messages=[text.escaped(message).strip() for message in messages])
    except FORGE_ERRORS as error:
        missing.append(f"The reviewer got only the commit messages that this shallow clone has: {error}.")
    return found, missing


def fetch_change(repo: Repo, forge: Forge, pull: Pull) -> targets.Target:
    """Get the head, the base and their merge base into the repository. Return the change since the merge base."""
    origin = remote(repo)
    fault = remotes.fetch_commit(repo, origin, pull.head, forge.head_ref.format(pull.number) if pull.number else None)
    fault = remotes.fetch_commit(repo, origin, pull.base) or fault
    if remotes.is_shallow(repo):  # There git may find no merge base, or one that is too old.
        with suppress(*FORGE_ERRORS):
            named = forge.merge_base(pull)
            if _COMMIT_ID.fullmatch(named) and not remotes.fetch_commit(repo, origin, named) and not fault:
                return targets.between(repo, named, pull.head)
        fault = remotes.fetch(repo, origin, "--unshallow", pull.head, pull.base) or fault
    if found := repo.attempt("merge-base", pull.base, pull.head).text:
        return targets.between(repo, found, pull.head)
    cause = f"The pull request's commits are not in this clone, and cannot be fetched: {fault or 'no common history'}."
    raise Inconclusive(cause, "Check out with the whole history (`fetch-depth: 0`, `GIT_DEPTH: 0`).", "git")
