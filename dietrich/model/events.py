"""What happens during a run. The ledger stores events and the terminal draws them."""

import time
from collections.abc import Callable
from typing import Literal

from pydantic import Field

from dietrich.model.record import Record

Kind = Literal["phase", "step", "round", "action", "refusal", "say", "note", "warning", "cost", "remote", "verdict"]
"""The text of a verdict has the stored format `STATUS: DETAILS`. After `remote`, ssh may ask on the terminal.

A warning is a note that the user must see, and that the verdict does not repeat.
"""


class Event(Record):
    kind: Kind
    text: str
    time: float = Field(default_factory=time.time)


Emit = Callable[[Kind, str], None]


def ignore(kind: Kind, text: str) -> None:
    """An `Emit` that shows nothing."""


Ask = Callable[[str, str], bool]
"""Shows the user a fact and a question, and returns whether they say yes."""


def nobody_answers(fact: str, question: str) -> bool:
    return False
