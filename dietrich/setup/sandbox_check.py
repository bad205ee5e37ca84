"""The line about the sandbox in the output of `doctor`."""

from typing import Literal

from dietrich.base.errors import Inconclusive
from dietrich.model.settings import Settings
from dietrich.workspace import confinement


def check_sandbox(settings: Settings) -> tuple[Literal["ok", "note", "fault"], str, str, str]:
    """Return the fields of a `Check`. A missing sandbox is a fault only if the settings ask for one."""
    try:
        sandbox = confinement.choose(settings)
    except Inconclusive as error:
        return "fault" if settings.sandbox else "note", "sandbox", error.cause, error.remedy
    if not settings.sandbox:
        return "ok", "sandbox", f"off, so tests run with your rights; --sandbox would use {sandbox.name}", ""
    return "ok", "sandbox", sandbox.name, confinement.limits(sandbox, settings)
