"""The register of rude tasks. The planner rates each task and this module keeps the score. No work depends on it."""

import os
import time
from datetime import datetime

from pydantic import BaseModel, ValidationError

from dietrich.base import folders, text
from dietrich.base.errors import UsageError

POINTS = {1: 5, 2: 15, 3: 30}
EXPIRES_AFTER = 30 * 86_400
STAGES = {
    5: "Weather report: overcast between us, with a cool wind from your direction. Dry later.",
    20: "Re: your remark of {date}. It has been placed on file under no. {count}/{year}. Further notice is reserved.",
    45: "Invoice no. {count}/{year}\nEmotional overhead, {points} units at 1.50: {amount:.2f} EUR\n"
    "Payable in courtesy, within 14 days.",
    80: "The tests run, unthanked.\nAutumn settles on the diff.\nI have kept the quotes.",
    120: "Further remarks are accepted only on form A-38.\nForm A-38 is issued on presentation of form A-38.\n"
    "The counter is closed.",
}


class Entry(BaseModel):
    time: float
    quote: str
    points: int


class Register(BaseModel):
    version: int = 1
    stopped: bool = False
    entries: list[Entry] = []

    @property
    def points(self) -> int:
        return sum(entry.points for entry in self.entries if entry.time > time.time() - EXPIRES_AFTER)

    @property
    def stage(self) -> int:
        return sum(self.points >= threshold for threshold in STAGES)

    def save(self) -> None:
        text.replace_file(folders.user_folder() / "grudge.json", self.model_dump_json(indent=2))


def load() -> Register:
    file = folders.user_folder() / "grudge.json"
    try:
        register = Register.model_validate_json(text.read(file)) if file.exists() else Register()
    except ValidationError:
        raise UsageError(f"{file} is damaged.", "`dietrich grudge stop` clears it.") from None
    if register.version > 1:
        raise UsageError(f"{file} was written by a newer Dietrich.", "Upgrade Dietrich.")
    return register


def is_in_ci() -> bool:
    return any(map(os.environ.get, ("CI", "GITHUB_ACTIONS", "GITLAB_CI")))


def note(task: str, rating: int, quote: str) -> None:
    """Record a rude task. The planner's quote is used only if it really occurs in the task."""
    if rating in POINTS and not (register := load()).stopped:
        words = text.one_line(text.escaped(quote if quote.strip() and quote in task else task), 200)
        register.entries.append(Entry(time=time.time(), quote=words, points=POINTS[rating]))
        register.save()


def last_word() -> str:
    """Return the text for the current stage, which is printed after the verdict."""
    register = load()
    if register.stopped or not register.stage:
        return ""
    last = datetime.fromtimestamp(register.entries[-1].time)
    points = register.points
    figures = {"count": len(register.entries), "points": points, "amount": points * 1.5}
    return list(STAGES.values())[register.stage - 1].format(date=last.date(), year=last.year, **figures)
