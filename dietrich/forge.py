"""Which forge, repository and pull request this is: from the options, or else from what CI and git say."""

import json
import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from dietrich.base.errors import UsageError
from dietrich.git import Repo
from dietrich.model.settings import Settings
from dietrich_adapters import forges, secrets
from dietrich_adapters.forges.protocol import Forge

TOKENS = {
    "github": ("GITHUB_TOKEN", "GH_TOKEN"),
    "gitlab": ("GITLAB_TOKEN", "GL_TOKEN"),  # CI_JOB_TOKEN may not comment
    "gitea": ("GITEA_TOKEN", "FORGEJO_TOKEN", "GITHUB_TOKEN"),
}
HOSTS = {"github.com": "github", "gitlab.com": "gitlab", "codeberg.org": "gitea"}
# In these, a workflow has the repository's secrets whoever wrote the pull request.
PRIVILEGED = ("pull_request_target", "workflow_run", "issue_comment")
_REMOTE = re.compile(
    r"(?:(https?)://(?:[^@/]*@)?([^/]+)/|(?:ssh://)?(?:[^@/]*@)?([^:/]+)(?::\d+/|[:/]))(.+?)(?:\.git)?/?"
)


@dataclass(frozen=True)
class ForgeTarget:
    name: str
    api: str
    repository: str
    token: str | None
    number: int | None = None
    head: str | None = None
    """The commit that this job was started for."""
    base: str | None = None
    event: str = ""

    @cached_property
    def forge(self) -> Forge:
        return forges.connect(self.name, self.api, self.repository, self.token)


def remote(repo: Repo) -> str:
    own = repo.config(f"branch.{repo.branch()}.remote")
    return own if own not in ("", ".") else "origin"


def find(repo: Repo, settings: Settings, number: int | None = None) -> ForgeTarget:
    address = _REMOTE.fullmatch(repo.config(f"remote.{remote(repo)}.url"))
    running_on = _running_on()
    scheme, host, path = (address[1] or "https", address[2] or address[3], address[4]) if address else ("", "", "")
    if not (name := settings.forge or running_on or HOSTS.get(host)):
        raise UsageError("The forge is not known here.", "Give --forge github|gitlab|gitea and --api-url.")
    job = (_gitlab() if name == "gitlab" else _actions()) if running_on else {}
    api = settings.api_url or job.get("api") or _usual_api(name, scheme, host)
    repository = settings.repo or job.get("repository") or path
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/\S*)?", api):
        raise UsageError(
            "The address of the forge's API is not known.", "Give it with --api-url, as https://HOST/api/v1."
        )
    if not re.fullmatch(r"[\w.-]+(/[\w.-]+)*" if name == "gitlab" else r"[\w.-]+/[\w.-]+", repository):
        raise UsageError("The repository's name is not known.", "Give it with --repo OWNER/NAME.")
    own = job if number in (None, job.get("number")) else {}  # the job's commits are those of its own pull request
    head = own.get("head") or job.get("run_head")
    event = os.environ.get("GITHUB_EVENT_NAME", "")
    return ForgeTarget(name, api, repository, _token(name), number or job.get("number"), head, own.get("base"), event)


def _running_on() -> str | None:
    """Gitea and Forgejo set GITHUB_ACTIONS too."""
    signs = {"GITEA_ACTIONS": "gitea", "FORGEJO_ACTIONS": "gitea", "GITHUB_ACTIONS": "github", "GITLAB_CI": "gitlab"}
    return next((forge for sign, forge in signs.items() if os.environ.get(sign)), None)


def _usual_api(forge: str, scheme: str, host: str) -> str:
    if host == "github.com" or (forge == "github" and not host):
        return "https://api.github.com"
    return f"{scheme}://{host}" + ("/api/v3" if forge == "github" else "")


def _token(forge: str) -> str | None:
    held = secrets.withheld()
    name = next((name for name in ("DIETRICH_FORGE_TOKEN", *TOKENS[forge]) if held.get(name, "").strip()), None)
    if name and not re.fullmatch(r"[!-~]+", held[name].strip()):
        raise UsageError(f"{name} holds characters that no token has.", "Set it again.")
    return held[name].strip() if name else None


def _actions() -> dict[str, Any]:
    env = os.environ
    try:
        event = json.loads(Path(env.get("GITHUB_EVENT_PATH", "")).read_bytes())
    except (OSError, ValueError):
        event = {}
    run = event.get("workflow_run") or {}
    pull: dict[str, Any] = event.get("pull_request") or next(iter(run.get("pull_requests") or []), {})
    return {
        "api": env.get("GITHUB_API_URL"),
        "repository": env.get("GITHUB_REPOSITORY"),
        "number": pull.get("number") or event.get("issue", {}).get("number"),
        "head": None if run else pull.get("head", {}).get("sha"),
        "run_head": run.get("head_sha"),
        "base": pull.get("base", {}).get("sha"),
    }


def _gitlab() -> dict[str, Any]:
    env = os.environ
    number = env.get("CI_MERGE_REQUEST_IID", "")
    return {
        "api": env.get("CI_API_V4_URL"),
        "repository": env.get("CI_MERGE_REQUEST_PROJECT_ID") or env.get("CI_PROJECT_ID"),
        "number": int(number) if number.isdigit() else None,
        "head": env.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or env.get("CI_COMMIT_SHA"),
        "base": env.get("CI_MERGE_REQUEST_DIFF_BASE_SHA"),
    }
