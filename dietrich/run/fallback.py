"""Who goes on when an agent has reached its usage limit."""

import time
from collections.abc import Mapping

from dietrich.agents import choose
from dietrich.model.events import Emit
from dietrich.model.settings import Settings
from dietrich_adapters import process

WAIT_WATCHED = 600
WAIT_ALONE = 6 * 3600


def next_agent(
    spec: str, exhausted: Mapping[str, float | None], settings: Settings, alone: bool, emit: Emit
) -> str | None:
    """The next in `fallback`, or else the first whose limit ends, once it has. `exhausted` has each limit's end."""
    fresh = [one for one in settings.fallback if one not in exhausted]
    if following := next((one for one in fresh if choose.named(one, settings).installed()), None):
        emit("note", f"{spec} has reached its usage limit, so {following} takes over.")
        return following
    longest = settings.limit_wait if settings.limit_wait is not None else WAIT_ALONE if alone else WAIT_WATCHED
    at, soonest = min(((at, one) for one, at in exhausted.items() if at), default=(float("inf"), ""))
    if at - time.time() > longest:
        return None
    emit("phase", f"Waiting until {time.strftime('%H:%M', time.localtime(at))} for the limit of {soonest}")
    if process.HALT.wait(max(at - time.time(), 0) + 1):
        raise process.Halted
    return soonest
