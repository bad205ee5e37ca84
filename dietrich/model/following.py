"""What has happened on a pull request, as the amendment that answers it keeps it."""

from typing import Literal

from dietrich.model.record import Record

Occasion = Literal["checks", "remarks", "base"]
"""An amendment fixes failed checks, answers a review, or merges the base branch in."""
TRAILER = "Dietrich-Answers:"
NO_COMMIT = "none"


class Matter(Record):
    """A failed check, a remark, or a base branch that must be merged in."""

    key: str
    """The commit's trailer and the reply's marker have this, so that no follower takes the matter up again."""
    title: str
    text: str
    thread: str = ""
    before: str = ""
    """What was said earlier in its thread."""


class Following(Record):
    url: str
    number: int
    remote: str
    is_from_fork: bool
    branch: str
    base: str
    """The name of the base branch."""
    base_tip: str
    merge_base: str
    occasion: Occasion
    matters: list[Matter]
    merged: str = ""
    """The tree in which git has merged the base branch, with any conflict markers."""
    conflicts: list[str] = []
    reported: str = ""
    """The result of which the pull request has been told: a commit, or NO_COMMIT."""

    @property
    def keys(self) -> list[str]:
        return [matter.key for matter in self.matters]


class Response(Record):
    """What the coding agent says to one remark."""

    is_change: bool
    text: str


def answered_in(messages: dict[str, list[str]]) -> dict[str, str]:
    """Return the commit that answers each key. `messages` has the lines of each commit's message."""
    answered: dict[str, str] = {}
    for commit, lines in messages.items():
        answered |= {line.removeprefix(TRAILER).strip(): commit for line in lines if line.startswith(TRAILER)}
    return answered
