"""Claude Code's own sandbox: whether it starts here, and the settings that allow any command inside it."""

import os
import shutil
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from dietrich_adapters import process
from dietrich_adapters.agents import shell
from dietrich_adapters.agents.protocol import Call

# Claude starts each command in bubblewrap, and then in a further namespace. Some systems allow only the first.
_LINUX_TRIAL = "bwrap --unshare-net --unshare-pid --ro-bind / / --dev /dev --proc /proc unshare -Urpf true"
_MACOS_TRIAL = "sandbox-exec -p '(version 1)(allow default)' true"
_LONGEST_TEMP_PATH = 60
LEAST_VERSION = "2.1.284"
"""With an older Claude Code, the commands of a developer's turn failed inside the sandbox."""
PLACEHOLDERS = (
    ".bash_profile .bashrc .claude .gitconfig .gitmodules .idea .mcp.json .profile .ripgreprc .vscode .zprofile .zshrc"
)
"""While a command runs, the sandbox mounts a device on each of these that is missing."""


@cache
def missing(path: str) -> str | None:
    """Return what the user must do before the sandbox can start, or None if a trial start works."""
    on_macos = sys.platform == "darwin"
    if not on_macos and not (shutil.which("bwrap", path=path) and shutil.which("socat", path=path)):
        return "install bubblewrap and socat"
    trial = process.run(_MACOS_TRIAL if on_macos else _LINUX_TRIAL, cwd=Path("/"), env={"PATH": path}, timeout=30)
    if not trial.code:
        return None
    remedy = "start Dietrich outside any other sandbox" if on_macos else "allow user namespaces"
    return f"{remedy} (a trial start said: {' '.join(trial.output.split())[-200:]})"


def settings(call: Call) -> dict[str, Any]:
    """Claude ignores a settings file that it finds invalid, so the permission and the sandbox must be in one file."""
    network: dict[str, object] = {"allowLocalBinding": True}
    if call.network:
        network |= {"allowedDomains": ["*"], "allowAllUnixSockets": True}
    return {
        "permissions": {"allow": ["Bash"]},
        "sandbox": {
            "enabled": True,
            "failIfUnavailable": True,
            "autoAllowBashIfSandboxed": True,
            "allowUnsandboxedCommands": False,
            "excludedCommands": [f"{prefix}:*" for prefix in shell.prefixes(call.trusted_commands)],
            "filesystem": {"allowWrite": [f"/{folder}" for folder in call.writable]},  # `//` starts an absolute path.
            "network": network,
        },
    }


def variables(env: Mapping[str, str]) -> dict[str, str]:
    """The sandbox does not start if the temp folder's path leaves no room for the names of its sockets."""
    folder = env.get("TMPDIR", "")
    return {"TMPDIR": "/tmp", "CLAUDE_CODE_TMPDIR": folder} if len(os.fsencode(folder)) > _LONGEST_TEMP_PATH else {}


def hide_placeholders(checkout: Path) -> None:
    """git cannot add a device, so they would break the agent's own `git add -A` and `git stash -u`."""
    if (excludes := checkout / ".git/info/exclude").exists():
        names = [name for name in PLACEHOLDERS.split() if not os.path.lexists(checkout / name) or name == ".claude"]
        with excludes.open("a") as file:
            file.writelines(f"/{name}\n" for name in names)
