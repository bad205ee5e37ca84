"""The errors that reach the user. Each has a cause and a remedy, and `main` prints both."""

import traceback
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

    def __init__(
        self, cause: str, remedy: str, rule: str = "environment", detail: str = "", disk_is_full: bool = False
    ) -> None:
        """`rule` is the id of the finding that it becomes, and `detail` is the output of the program that failed."""
        super().__init__(cause, remedy)
        self.rule = rule
        self.detail = detail
        self.disk_is_full = disk_is_full or reports_full_disk(detail)


def own_fault(error: Exception, evidence: str) -> Inconclusive:
    detail = "".join(traceback.format_exception(error, limit=-4))
    return Inconclusive("This is a fault in Dietrich.", f"Please report it, with {evidence}.", "fault", detail)


def reports_full_disk(output: str) -> bool:
    return "No space left" in output or "Disk quota exceeded" in output


def nearest(word: str, known: list[str], otherwise: str) -> str:
    """Suggest the known word that was probably meant. One with the same letters in another order comes first."""
    close = sorted(get_close_matches(word, known), key=lambda match: sorted(match) != sorted(word))
    return f"Did you mean `{close[0]}`?" if close else otherwise
