"""The errors that reach the user. Each has a cause and a remedy, and `main` prints both."""

from difflib import get_close_matches
from typing import ClassVar


class DietrichError(Exception):
    exit_code: ClassVar[int]

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause} {remedy}")
        self.cause = cause
        self.remedy = remedy


class UsageError(DietrichError):
    """The call or the settings are wrong."""

    exit_code = 2


class Inconclusive(DietrichError):
    """The call was right, but something outside Dietrich prevents a verdict."""

    exit_code = 4

    def __init__(self, cause: str, remedy: str, rule: str = "environment", detail: str = "") -> None:
        super().__init__(cause, remedy)
        self.rule = rule
        self.detail = detail

    @property
    def is_full_disk(self) -> bool:
        return any(sign in self.cause + self.detail for sign in ("No space left", "disk is full", "quota exceeded"))


def nearest(word: str, known: list[str], otherwise: str) -> str:
    """Suggest the known word that was probably meant. One with the same letters in another order comes first."""
    close = sorted(get_close_matches(word, known), key=lambda one: sorted(one) != sorted(word))
    return f"Did you mean `{close[0]}`?" if close else otherwise
