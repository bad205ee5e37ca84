"""Finds out which forge a repository is on, and where that forge looks for CI files."""

from dietrich import forge
from dietrich.base.errors import UsageError
from dietrich.git import Files
from dietrich.model.settings import Settings
from dietrich.setup.ci.gitlab_pipeline import MAIN_FILE
from dietrich_adapters.forges.registry import FORGES

_NAMES_IN_HOSTS = {"github": "github", "gitlab": "gitlab", "gitea": "gitea", "forgejo": "gitea"}
_SIGNS = {
    MAIN_FILE: "gitlab",
    ".forgejo/workflows/": "gitea",
    ".gitea/workflows/": "gitea",
    ".github/workflows/": "github",
}


def detect_forge(files: Files, settings: Settings) -> str:
    if found := settings.forge or _by_remote(files):
        return found
    by_files = {name for sign, name in _SIGNS.items() if any(path.startswith(sign) for path in files.paths)}
    if by_files == {"gitea", "github"}:  # Gitea and Forgejo read GitHub's folder too.
        return "gitea"
    if len(by_files) != 1:
        cause = "Neither the remote nor the CI files show which forge this repository is on."
        raise UsageError(cause, f"Name one of {', '.join(sorted(FORGES))}, as in `dietrich init --ci github`.")
    return by_files.pop()


def _by_remote(files: Files) -> str | None:
    host = forge.remote_address(files.repo).host.lower()
    public = (name for name, kind in FORGES.items() if kind.host == host)
    return next(public, None) or next((name for word, name in _NAMES_IN_HOSTS.items() if word in host), None)


def artifact_version(forge_name: str, files: Files) -> str:
    """Only GitHub's own hosts have version 4 of the actions for artifacts, and they refuse version 3."""
    host = forge.remote_address(files.repo).host.lower()
    is_own_server = "." in host and "github.com" not in host and not host.endswith(".ghe.com")  # No dot: an SSH alias.
    return "v4" if forge_name == "github" and not is_own_server else "v3-node20"


def path_of(name: str, forge_name: str, files: Files) -> str:
    if forge_name == "gitlab":
        is_first = name == "dietrich.yml" and not (files.repo.root / MAIN_FILE).exists()
        return MAIN_FILE if is_first else f".gitlab/ci/{name}"
    return f"{_gitea_folder(files) if forge_name == 'gitea' else '.github/workflows/'}{name}"


def _gitea_folder(files: Files) -> str:
    """Gitea and Forgejo read only the first of these folders that exists, so a new one could switch off the CI."""
    folders = [".forgejo/workflows/", ".gitea/workflows/"]
    if _by_remote(files) in ("gitea", None) and ".github/workflows/dietrich-forks.yml" not in files.paths:
        folders.append(".github/workflows/")
    existing = [folder for folder in folders if any(path.startswith(folder) for path in files.paths)]
    return existing[0] if existing else ".gitea/workflows/"
