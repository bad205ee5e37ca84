"""The one error that reaches the user. It is caught in `cli.main`."""

from difflib import get_close_matches
from typing import ClassVar


class Refusal(Exception):
    """A wrong call or wrong settings."""

    exit_code: ClassVar[int] = 2

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause} {remedy}")
        self.cause = cause
        self.remedy = remedy


class CannotTell(Refusal):
    """The call was right, but something outside Dietrich keeps him from a verdict."""

    exit_code = 4

    def __init__(self, cause: str, remedy: str, rule: str = "environment", detail: str = "") -> None:
        super().__init__(cause, remedy)
        self.rule = rule
        self.detail = detail

    @property
    def is_full_disk(self) -> bool:
        return any(sign in self.cause + self.detail for sign in ("No space left", "disk is full", "quota exceeded"))


def nearest(word: str, known: list[str], otherwise: str) -> str:
    close = sorted(get_close_matches(word, known), key=lambda one: sorted(one) != sorted(word))  # swapped letters first
    return f"Did you mean `{close[0]}`?" if close else otherwise
