"""One line of what `doctor` reports."""

from typing import Literal, NamedTuple


class Check(NamedTuple):
    state: Literal["ok", "note", "fault"]
    topic: str
    found: str
    remedy: str = ""
