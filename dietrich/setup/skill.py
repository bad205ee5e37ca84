"""Writes the SKILL.md that teaches another agent to call Dietrich."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from dietrich.agents.prompts import render
from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich_adapters.agents import SELF_CONTAINED

_HOMES = {"hermes": ("HERMES_HOME", ".hermes"), "claude": ("CLAUDE_CONFIG_DIR", ".claude"), "codex": ("", ".agents")}
_MARK = "Written by `dietrich skill install`"


def install(host: str) -> Path:
    variable, usual_home = _HOMES[host]
    file = Path(os.environ.get(variable) or Path.home() / usual_home) / "skills/dietrich/SKILL.md"
    if file.exists() and _MARK not in text.read(file):
        raise UsageError(
            f"{file} is a skill of your own.", f"Move it away, and run `dietrich skill install {host}` again."
        )
    text.replace_file(file, render("SKILL", command=_command()))
    return file


def _command() -> str:
    """Give whole paths, because the host's shell may reset PATH, or have another program called dietrich."""
    script = Path(sys.executable).with_name("dietrich")
    call = [str(script)] if script.exists() else [sys.executable, "-P", "-m", "dietrich"]
    folders = dict.fromkeys(str(Path(found).parent) for found in map(shutil.which, (*SELF_CONTAINED, "node")) if found)
    return (f'PATH={shlex.quote(":".join(folders))}:"$PATH" ' if folders else "") + shlex.join(call)
