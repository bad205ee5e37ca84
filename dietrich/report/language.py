"""Decides whether the verdict line is printed in German."""

import re


def is_german(language: str | None) -> bool:
    return bool(re.fullmatch(r"(?i)de([-_][\w.-]+)?|german|deutsch", language or ""))
