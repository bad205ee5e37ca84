"""`dietrich skill`."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from dietrich.agents.prompts import render
from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich_adapters.agents import SELF_CONTAINED

skill = typer.Typer(help="Teach another agent to call Dietrich.", no_args_is_help=True)
HOMES = {"hermes": ("HERMES_HOME", ".hermes"), "claude": ("CLAUDE_CONFIG_DIR", ".claude"), "codex": ("", ".agents")}
MARK = "Written by `dietrich skill install`"


@skill.command("install")
def install(
    host: Annotated[
        Literal["hermes", "claude", "codex"], typer.Argument(metavar="HOST", help="hermes, claude or codex.")
    ],
) -> None:
    """Write the SKILL.md that tells it: delegate, you review."""
    variable, usual = HOMES[host]
    file = Path(os.environ.get(variable) or Path.home() / usual) / "skills/dietrich/SKILL.md"
    if file.exists() and MARK not in text.read(file):
        raise UsageError(f"{file} is a skill of your own.", "Move it away first.")
    text.replace_file(file, render("SKILL", command=_command()))
    print(f"Wrote {file}.")


def _command() -> str:
    """A host's login shell may reset PATH, and a Hermes profile called dietrich takes our name on it."""
    script = Path(sys.executable).with_name("dietrich")
    call = [str(script)] if script.exists() else [sys.executable, "-P", "-m", "dietrich"]
    folders = dict.fromkeys(str(Path(found).parent) for found in map(shutil.which, (*SELF_CONTAINED, "node")) if found)
    return (f'PATH={shlex.quote(":".join(folders))}:"$PATH" ' if folders else "") + shlex.join(call)
