"""Gets the commits of a pull request, also into a shallow clone."""

import re
from contextlib import suppress

from dietrich.base.errors import Inconclusive, UsageError
from dietrich.forge import ForgeTarget, remote
from dietrich.git import Repo, remotes
from dietrich_adapters.forges.protocol import ForgeError, Pull

FORGE_ERRORS = (ForgeError, LookupError, TypeError, ValueError)
"""A forge refused, or answered with something else than its API promises."""


def pull_request(place: ForgeTarget, number: int | None) -> Pull:
    """At the commit that this job is for. CI's own word serves where the forge does not answer."""
    if not number:
        raise UsageError("This is no job for a pull request.", "Run it on one, or give --pr N.")
    try:
        pull = place.forge.pull(number)
        found = Pull(number, place.head or pull.head, pull.base)
    except FORGE_ERRORS as error:
        if not (place.head and place.base):
            cause = f"Pull request {number} of {place.repository} cannot be read: {error}."
            raise Inconclusive(cause, "Check the number, --api-url and DIETRICH_FORGE_TOKEN.", "forge") from None
        found = Pull(number, place.head, place.base)
    if not all(re.fullmatch(r"[0-9a-f]{40,64}", str(commit)) for commit in (found.head, found.base)):
        raise Inconclusive("The forge names no commits for this pull request.", "Check --api-url.", "forge")
    return found


def merge_base(repo: Repo, place: ForgeTarget, pull: Pull) -> str:
    """With it, the head and the base in the repository."""
    origin = remote(repo)
    said = ""
    for commit, name in ((pull.head, place.forge.head_ref.format(pull.number)), (pull.base, None)):
        said = remotes.obtain(repo, origin, commit, name) or said
    if remotes.is_shallow(repo):  # there git may find none, or too old a one
        with suppress(*FORGE_ERRORS):
            named = place.forge.merge_base(pull)
            if re.fullmatch(r"[0-9a-f]{40,64}", named) and not remotes.obtain(repo, origin, named) and not said:
                return named
        said = remotes.fetch(repo, origin, "--unshallow", pull.head, pull.base) or said
    if found := repo.attempt("merge-base", pull.base, pull.head).text:
        return found
    cause = f"The pull request's commits are not in this clone, and cannot be fetched: {said or 'no common history'}."
    raise Inconclusive(cause, "Check out with the whole history (`fetch-depth: 0`, `GIT_DEPTH: 0`).", "git")
