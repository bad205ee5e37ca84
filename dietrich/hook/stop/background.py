"""Decides which background tasks the hook waits for. Claude Code sends `Stop` even while they run."""

import time

from dietrich.base import text
from dietrich.hook.stop.session import Session

LONGEST_WAIT_SECONDS = 30 * 60
_TYPES_THAT_MAY_NEVER_END = ("shell", "monitor")


def awaited(session: Session, listed: object) -> list[str]:
    """Note the event's `background_tasks` in the session, and return the names of those to wait for.

    The end of a task also comes as a prompt. So only a prompt before which no task has ended is surely the user's,
    and a command that outlives such a prompt is taken for a server.
    """
    tasks = [task for task in listed if isinstance(task, dict)] if isinstance(listed, list) else []
    running = {str(task.get("id")): task for task in tasks if task.get("status", "running") in ("running", "pending")}
    user_has_gone_on = session.prompt_time > session.stop_time and session.tasks.keys() <= running.keys()
    now = time.time()
    deadlines = {}
    for key, task in running.items():
        is_server = user_has_gone_on and key in session.tasks and task.get("type") in _TYPES_THAT_MAY_NEVER_END
        deadlines[key] = 0 if is_server else session.tasks.get(key, now + LONGEST_WAIT_SECONDS)
    session.tasks = deadlines
    session.stop_time = now
    return [_name(task) for key, task in running.items() if deadlines[key] > now]


def _name(task: dict[str, object]) -> str:
    return text.one_line(str(task.get("description") or task.get("command") or task.get("id")), 80)
