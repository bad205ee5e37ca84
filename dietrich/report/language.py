"""Decides whether the verdict line is printed in German."""

import re

_GERMAN = re.compile(
    r"(?i)\b(der|das|und|nicht|bitte|ist|sind|mit|eine?n?|dich|mach|mal|drum|zu|auf|auch|sich|dass|\w*[äöüß]\w*)\b"
)


def is_german(language: str | None, task: str = "") -> bool:
    if language:
        return bool(re.fullmatch(r"(?i)de([-_]\w+)?|german|deutsch", language))
    words = task.split()[:200]
    return len(_GERMAN.findall(" ".join(words))) >= max(2, len(words) / 8)
