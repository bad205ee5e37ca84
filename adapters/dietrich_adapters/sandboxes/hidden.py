"""The keys, logins and sockets of the user's that a sandbox hides."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dietrich_adapters import secrets
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS

# A path starts at the home folder, unless it is a whole one.
_KEYS = (
    ".ssh .gnupg .netrc .git-credentials .git-credential-cache .cache/git/credential .pgpass .my.cnf .password-store "
    ".vault-token .aws .azure .oci .kube .docker .terraform.d/credentials.tfrc.json .cache/huggingface/token "
    ".config/git/credentials .config/gh .config/glab-cli .config/tea .config/hub .config/gcloud .config/rclone "
    ".config/op .config/sops .config/containers/auth.json .local/share/keyrings Library/Keychains "
    ".bash_history .zsh_history .mozilla .config/google-chrome .config/chromium Library/Safari Library/Cookies"
)
_AGENT_LOGINS = (
    ".claude .claude.json .codex .gemini .qwen .copilot .hermes .aider .aider.conf.yml "
    ".config/claude .config/opencode .config/github-copilot .local/share/opencode"
)
_SOCKETS = (
    "/var/run/docker.sock /run/docker.sock /run/podman /run/containerd /run/dbus /run/screen /run/user/{uid} "
    "/tmp/.X11-unix /tmp/tmux-{uid} .colima .orbstack/run .rd/docker.sock .1password"
)
_BROWSERS_ON_MACOS = "Google/Chrome Chromium Firefox BraveSoftware"
_MOVED_BY = {".config/": "XDG_CONFIG_HOME", ".local/share/": "XDG_DATA_HOME", ".cache/": "XDG_CACHE_HOME"}
_VARIABLES_WITH_PATHS = (
    "SSH_AUTH_SOCK", "DOCKER_HOST", "CONTAINER_HOST", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "TMUX",
    "XAUTHORITY", "GNUPGHOME", "NETRC", "KUBECONFIG", "DOCKER_CONFIG", "GH_CONFIG_DIR", "CLOUDSDK_CONFIG",
    "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "GOOGLE_APPLICATION_CREDENTIALS",
    "CLAUDE_CONFIG_DIR", "CODEX_HOME", "HERMES_HOME", "COPILOT_HOME",
)  # fmt: skip
GIT_SETTINGS = (".gitconfig", ".config/git/config")
REGISTRY_SETTINGS = (".netrc", *(name for ecosystem in ECOSYSTEMS for name in ecosystem.registry_settings.split()))
_OF_PACKAGE_MANAGERS = re.compile(
    r"(?i)(NPM|NODE_AUTH|YARN|BUN|PIP|UV|POETRY|PDM|CARGO|BUNDLE|COMPOSER)_.*|GOPROXY|NETRC"
)
LOGIN = re.compile(rb"(?im)^[^#;\n]*(_auth|token|passw|secret|_key|oauth|://[^/\s]+@|BUNDLE_\w+__\w+: \S+:)")


def paths() -> Iterator[Path]:
    """Yield the places where they usually lie, whether or not they exist."""
    for name in f"{_KEYS} {_AGENT_LOGINS} {_SOCKETS}".format(uid=os.getuid()).split():
        yield from places(name)
    for name in _BROWSERS_ON_MACOS.split():
        yield Path.home() / "Library/Application Support" / name
    for variable in _VARIABLES_WITH_PATHS:
        yield from named_by(variable)
    for name in (".env", *GIT_SETTINGS, *REGISTRY_SETTINGS):
        yield from filter(_holds_login, places(name))


def places(name: str) -> Iterator[Path]:
    yield Path.home() / name
    for usual, variable in _MOVED_BY.items():
        if name.startswith(usual) and os.environ.get(variable):
            yield Path(os.environ[variable], name.removeprefix(usual))


def named_by(variable: str) -> list[Path]:
    """Return the paths in one of the user's variables, which may be a list or an address such as `unix:///path`."""
    value = re.sub(r"^unix:(//|path=)", "", os.environ.get(variable, ""))
    return [Path(part) for part in re.split("[:,]", value) if part.startswith("/") and not part.startswith("//")]


def _holds_login(file: Path) -> bool:
    """Without a login the file stays, because it may name the registry that installs must use."""
    with suppress(OSError):
        return bool(LOGIN.search(file.read_bytes()))
    return False


def key_variables() -> list[str]:
    """Return the names of the user's variables that hold a key or a password."""
    return [name for name, value in secrets.environment().items() if secrets.secrets_in(name, value)]


def variables() -> list[str]:
    """Return the names of those, and of the variables that lead to a key or to a socket."""
    return [*key_variables(), *_VARIABLES_WITH_PATHS]


def is_for_a_registry(variable: str, settings: list[Path]) -> bool:
    """Tell whether a package manager reads the variable by itself, or because one of these files names it."""
    is_named = any(os.fsencode(variable) in file.read_bytes() for file in settings if os.access(file, os.R_OK))
    return is_named or bool(_OF_PACKAGE_MANAGERS.fullmatch(variable))
