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
    if name not in ("Stop", "UserPromptSubmit"):
        return Answer()
    chosen = host.choices().repositories if host else {}
    places = [place for place in _places(event, host) if not host or str(place.common_dir) in chosen]
    session_id = str(event.get("session_id"))
    known = {place: sessions.load(place, session_id) for place in places}
    blocks = max((session.blocks for session in known.values()), default=0)
    answer = Answer()
    for place, session in known.items():
        session.blocks = blocks  # The limit is for the agent, not for each repository.
        if name == "UserPromptSubmit":
            turns.begin(place, session)
        elif not answer.to_agent:
            strict = "--strict" in words or chosen.get(str(place.common_dir), False)
            found = turns.end(place, session, strict, bool(event.get("stop_hook_active")))
            answer = Answer(f"{answer.to_person}\n{found.to_person}".strip(), found.to_agent)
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


def _places(event: dict[str, Any], host: Host | None) -> list[Place]:
    """Return one working tree of each repository that the agent is in.

    Claude Code's `cwd` follows the agent's shell, which may have gone into a submodule or out of the project.
    """
    folders = [event.get("cwd") or ".", os.environ.get("CLAUDE_PROJECT_DIR") if host != HOSTS["codex"] else None]
    places: dict[Path, Place] = {}
    for folder in dict.fromkeys(str(given) for given in folders if given):
        if place := working_tree.find(Path(folder).absolute()):
            places.setdefault(place.common_dir, place)
    return list(places.values())
