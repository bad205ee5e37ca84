"""Finds the forge, the repository on it and the token: from the settings, or else from CI and the git remote."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from dietrich.base.errors import Inconclusive, UsageError
from dietrich.git import Repo, remotes
from dietrich.model.settings import Settings
from dietrich_adapters import secrets
from dietrich_adapters.forges.protocol import FORGE_ERRORS, Forge, ForgeError, Job

_REMOTE = re.compile(
    r"(?:(https?)://(?:[^@/]*@)?([^/]+)/|(?:ssh://)?(?:[^@/]*@)?([^:/]+)(?::\d+/|[:/]))(.+?)(?:\.git)?/?"
)


class Address(NamedTuple):
    scheme: str
    host: str
    path: str


class Route(NamedTuple):
    base: str
    """The remote that has the project's repository."""
    push: str
    fork: str | None
    """The name on the forge of the repository that `push` leads to, if that is not the project's."""


class Unreachable(Inconclusive):
    """The forge may answer again later, as after a rate limit."""


@dataclass(frozen=True)
class ForgeTarget:
    forge: Forge
    repository: str
    has_token: bool
    job: Job
    addresses: tuple[str, ...] = ()
    """How the repository's web pages begin, as `host/path` in small letters."""


def remote(repo: Repo, began_on: str | None = None) -> str:
    """The branch on which a task began goes before the current one, which the user may switch at any time."""
    own = repo.config(f"branch.{began_on}.remote") or repo.config(f"branch.{repo.branch()}.remote")
    return own if own not in ("", ".") else "origin"


def remote_address(repo: Repo, began_on: str | None = None) -> Address:
    return _address(repo.config(f"remote.{remote(repo, began_on)}.url"))


def route(repo: Repo, target: ForgeTarget, branch: str | None) -> Route:
    """A pull request's branch goes where `git push` would send this one."""
    urls = {found[1]: url for key, url in repo.settings if (found := re.fullmatch(r"remote\.(.+)\.url", key))}
    usual = remote(repo, branch)
    named = [name for name, url in urls.items() if _address(url).path.lower() == target.repository.lower()]
    base = named[0] if named and usual not in named else usual
    push = repo.config(f"branch.{branch}.pushRemote") or repo.config("remote.pushDefault") or usual
    push_urls = [url for key, url in repo.settings if key == f"remote.{push}.pushurl"] or [urls.get(push, push)]
    own = _address(urls.get(base, "")).path
    if any(url == urls.get(base) or (own and _address(url).path.lower() == own.lower()) for url in push_urls):
        return Route(base, push, None)
    if not (path := _address(push_urls[0]).path):
        cause = f"git pushes to {push}, which is on no forge, so no pull request can come from there."
        raise UsageError(cause, f"Name the project or your fork with `git config branch.{branch}.pushRemote NAME`.")
    below = own.removesuffix(target.repository) if own.endswith(target.repository) else ""  # The forge's own folder.
    return Route(base, push, path.removeprefix(below))


def _address(url: str) -> Address:
    found = _REMOTE.fullmatch(url)
    return Address(found[1] or "https", found[2] or found[3], found[4]) if found else Address("", "", "")


def find(repo: Repo, settings: Settings, began_on: str | None = None) -> ForgeTarget:
    from dietrich_adapters.forges.registry import FORGES  # Most commands do without the HTTP client.

    scheme, host, path = remote_address(repo, began_on)
    in_ci = next((name for name, kind in FORGES.items() if any(map(os.environ.get, kind.ci_variables))), None)
    by_host = next((name for name, kind in FORGES.items() if kind.host == host), None)
    if not (name := settings.forge or in_ci or by_host):
        remedy = f"Give --forge with one of {', '.join(FORGES)}, or set `forge` in .dietrich.toml once."
        raise UsageError("The forge is not known here.", remedy)
    kind = FORGES[name]
    job = kind.job(os.environ) if in_ci else Job()
    api = settings.api_url or job.api or kind.usual_api(scheme, host)
    repository = settings.repo or job.repository or path
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/\S*)?", api):
        remedy = "Give it with --api-url, as https://HOST/api/v1."
        raise UsageError("The address of the forge's API is not known.", remedy)
    if not re.fullmatch(kind.repository_pattern, repository):
        raise UsageError("The repository's name is not known.", "Give it with --repo OWNER/NAME.")
    token = _token(kind.token_variables)
    site = re.sub(r"^https?://(api\.)?|(/api/v\d)?/*$", "", api)
    addresses = [f"{site}/{repository}"]
    if host:  # In GitLab's CI the repository is a number.
        addresses.append(f"{host}/{settings.repo or path}")
    client = kind(api.rstrip("/"), repository, token)
    return ForgeTarget(client, repository, bool(token), job, tuple(map(str.lower, addresses)))


def for_publishing(repo: Repo, settings: Settings, began_on: str | None = None) -> ForgeTarget:
    if not repo.config(f"remote.{remote(repo, began_on)}.url"):
        raise UsageError(
            "A pull request needs a remote, and there is none.", "Add one with `git remote add origin URL`."
        )
    if not (target := find(repo, settings, began_on)).has_token:
        raise UsageError("A pull request needs a token for the forge.", "Set DIETRICH_FORGE_TOKEN.")
    return target


def logged_in(repo: Repo, target: ForgeTarget) -> Repo:
    """Give git the token for the forge's own host. The agent could read credentials that a checkout keeps."""
    scheme, host, _ = remote_address(repo)
    is_the_forge = target.addresses[0].startswith(f"{host.lower()}/")
    token = _token(target.forge.token_variables)
    return remotes.with_token(repo, f"{scheme}://{host}", token) if is_the_forge and token else repo


def default_branch(target: ForgeTarget) -> str:
    try:
        return target.forge.default_branch()
    except FORGE_ERRORS as error:
        cause = f"The default branch of {target.repository} cannot be read: {error}."
        raise Inconclusive(cause, "Check --api-url and DIETRICH_FORGE_TOKEN.", "forge") from None


@contextmanager
def calling() -> Iterator[None]:
    """Give a failed call to the forge its cause and its remedy."""
    try:
        yield
    except FORGE_ERRORS as error:
        cause = f"A call to the forge failed: {error}."
        if isinstance(error, ForgeError) and error.is_temporary:
            raise Unreachable(cause, "Check --api-url, or try again later.", "forge") from None
        remedy = "Check --api-url, and that DIETRICH_FORGE_TOKEN is still valid and may do this."
        raise Inconclusive(cause, remedy, "forge") from None


def _token(variables: tuple[str, ...]) -> str | None:
    for name in ("DIETRICH_FORGE_TOKEN", *variables):
        if token := secrets.withheld().get(name, "").strip():
            if not re.fullmatch(r"[!-~]+", token):
                raise UsageError(f"{name} holds characters that no token has.", "Set it again.")
            return token
    return None
