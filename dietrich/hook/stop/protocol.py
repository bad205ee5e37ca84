"""Reads the agent's event and answers it. Whatever happens, the answer is JSON and the exit code is 0."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from dietrich.base import text
from dietrich.base.errors import DietrichError, UsageError
from dietrich.hook.stop import session as sessions
from dietrich.hook.stop import turns, working_tree
from dietrich.hook.stop.hosts import HOSTS, Host
from dietrich.hook.stop.turns import Answer
from dietrich.hook.stop.working_tree import Place

_USAGE = "The call is `dietrich hook run stop [--for claude|codex] [--strict]`, with the agent's event on stdin."


def respond(words: list[str]) -> None:
    """`words` are the arguments after `hook run stop`. Typer does not parse them, for it exits with 2 on a typo."""
    try:
        answer = _answer(words)
    except DietrichError as error:
        answer = Answer(f"Dietrich checked nothing. {error}")
    except OSError as error:
        answer = Answer(f"Dietrich checked nothing. {error}. Fix that, and run `dietrich check`.")
    except (KeyboardInterrupt, SystemExit):
        answer = Answer("Dietrich was interrupted, and checked nothing.")
    except Exception as error:
        answer = Answer(f"Dietrich checked nothing, because of a fault of his own: {error!r}. Please report it.")
    fields = {"decision": "block", "reason": answer.to_agent} if answer.to_agent else {}
    if answer.to_person:
        fields["systemMessage"] = text.plain(answer.to_person)
    with suppress(OSError):  # The agent has gone.
        os.write(sys.stdout.fileno(), f"{json.dumps(fields)}\n".encode())


def _answer(words: list[str]) -> Answer:
    given = b"" if sys.stdin.isatty() else sys.stdin.buffer.read()
    if os.environ.get("DIETRICH_ROLE") or os.environ.get("DIETRICH_SKIP"):
        return Answer()
    host = _host([word for word in words if word != "--strict"])
    event = _event(given)
    name = event.get("hook_event_name", "Stop")
    if name not in ("Stop", "UserPromptSubmit") or not (found := _repository(event, host)):
        return Answer()
    place, is_strict = found
    session_id = str(event.get("session_id"))
    session = sessions.load(place, session_id)
    answer = Answer()
    if name == "Stop":
        answer = turns.end(place, session, is_strict or "--strict" in words, bool(event.get("stop_hook_active")))
    else:
        turns.begin(place, session)
    sessions.save(place, session_id, session)  # If this fails, the agent may stop: a block must be counted.
    return answer


def _host(words: list[str]) -> Host | None:
    match [part for word in words for part in word.split("=")]:
        case []:
            return None
        case ["--for", name] if name in HOSTS:
            return HOSTS[name]
    raise UsageError(f"The stop hook does not take `{' '.join(words)}`.", _USAGE)


def _event(given: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(event := json.loads(given), dict):
            return event
    raise UsageError("The stop hook's input is not a JSON object.", _USAGE)


def _repository(event: dict[str, Any], host: Host | None) -> tuple[Place, bool] | None:
    """Return the repository to act in, and whether the hook is strict there. With a host, the user must have chosen it.

    Claude Code's `cwd` follows the agent's shell, which may have gone into a submodule or out of the project.
    """
    chosen = host.choices().repositories if host else {}
    folders = [event.get("cwd") or ".", os.environ.get("CLAUDE_PROJECT_DIR") if host == HOSTS["claude"] else None]
    for folder in dict.fromkeys(str(one) for one in folders if one):
        place = working_tree.find(Path(folder).absolute())
        if place and (not host or str(place.common_dir) in chosen):
            return place, chosen.get(str(place.common_dir), False)
    return None
