"""Reads the agent's event and answers it. Whatever happens, the answer is JSON and the exit code is 0."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from dietrich.base import text
from dietrich.base.errors import DietrichError, UsageError
from dietrich.hook.stop import background, turns, working_tree, worktrees
from dietrich.hook.stop import session as sessions
from dietrich.hook.stop.hosts import HOSTS, Host
from dietrich.hook.stop.turns import Answer, Stop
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
    found = _places(event, host)
    repositories = {folder: places for folder, places in found.items() if not host or str(folder) in chosen}
    session_id = str(event.get("session_id"))
    transcript = Path(str(event["transcript_path"])) if event.get("transcript_path") else None
    known = {folder: sessions.load(folder, session_id) for folder in repositories}
    blocks = max((session.blocks for session in known.values()), default=0)
    answer = Answer()
    for folder, session in known.items():
        session.blocks = blocks  # The limit is for the agent, not for each repository.
        if name == "UserPromptSubmit":
            turns.begin(repositories[folder], session)
            session.transcript_offset = transcript.stat().st_size if transcript and transcript.is_file() else 0
        elif not answer.to_agent:
            if session.may_count_anew and not event.get("stop_hook_active"):  # No stop hook has blocked this turn.
                session.blocks = 0
            strict = "--strict" in words or chosen.get(str(folder), False)
            awaited = background.awaited(session, event.get("background_tasks"))
            own, foreign = worktrees.of_turn(repositories[folder], session, session_id, transcript)
            answer = answer.then(turns.end(own, session, Stop(strict, awaited, foreign)))
        sessions.save(folder, session_id, session)  # If this fails, the agent may stop: a block must be counted.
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


def _places(event: dict[str, Any], host: Host | None) -> dict[Path, list[Place]]:
    """Return the working trees that the agent is in, by the git common dir of their repository.

    Claude Code's `cwd` follows the agent's shell, which may have gone into a submodule or out of the project.
    """
    folders = [event.get("cwd") or ".", os.environ.get("CLAUDE_PROJECT_DIR") if host != HOSTS["codex"] else None]
    repositories: dict[Path, list[Place]] = {}
    for folder in dict.fromkeys(str(given) for given in folders if given):
        if place := working_tree.find(Path(folder).absolute()):
            places = repositories.setdefault(place.common_dir, [])
            if all(other.root != place.root for other in places):
                places.append(place)
    return repositories
