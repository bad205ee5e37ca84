"""What a model may not do through the server, though a person may do it at the command line."""

import os
from collections.abc import Mapping
from contextlib import suppress

import psutil

from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich.brief import labels, literals

_ROLE = "DIETRICH_ROLE"
LONGEST_ARGUMENT = 120_000
"""In bytes. Linux refuses an argument of 128 KiB."""


def refuse_unfit_text(arguments: Mapping[str, object]) -> None:
    for name, value in arguments.items():
        if "\0" in str(value):
            raise UsageError(f"`{name}` holds a NUL character.", "Give plain text.")
        if len(str(value).encode(errors="replace")) > LONGEST_ARGUMENT:
            raise UsageError(f"`{name}` is longer than {LONGEST_ARGUMENT:,} bytes.", "Say it in a few sentences.")


def refuse_own_agent() -> None:
    """An agent of Dietrich's could otherwise start runs without end, or steer its own run as if it were the user."""
    if _ROLE in os.environ or any(map(_has_a_role, psutil.Process().parents())):
        cause = "You are one of Dietrich's own agents, so you cannot give him work or instructions."
        raise UsageError(cause, "Do the work yourself, as your brief says.")


def _has_a_role(process: psutil.Process) -> bool:
    """Codex and Hermes do not pass their variables on to a server."""
    with suppress(psutil.Error, OSError, SystemError):  # On macOS, psutil may report a refusal as a SystemError.
        return _ROLE in process.environ()
    return False


def refuse_commands_in(task: str) -> None:
    """A run would take a command under `Verify:` for the user's own, and start it outside the caller's sandbox."""
    as_a_run_reads_it = text.COLOUR.sub("", text.decode(task.encode(errors="replace"))).strip()
    lines = labels.read(as_a_run_reads_it).fields.get("verification", [])
    # Any word may be a path in the tree from which the run will start.
    if commands := [command for line in lines for command in literals.commands_in(line, [], lambda path: True)]:
        cause = f"The task names `{text.one_line(commands[0])}` as its verification, and only a person may do that."
        raise UsageError(cause, "Say in words what must hold. Dietrich runs the project's tests and checks anyway.")
