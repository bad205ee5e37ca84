"""Which shell commands a working agent may run, for the programs that take a list."""

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import takewhile

_INTERPRETERS = re.compile(r"(.*/)?(python[\d.]*|node|(ba|z|da)?sh|ruby|perl|env|npx)")
_JOINTS = r"&&|\|\||;"


def prefixes(commands: Sequence[str]) -> Iterator[str]:
    """Each simple command with other options than its own, but never a bare interpreter."""
    for command in commands:
        for part in filter(None, map(str.strip, re.split(_JOINTS, command))):
            try:
                words = list(takewhile(lambda word: word == "-m" or word[:1] != "-", shlex.split(part)))
            except ValueError:
                continue
            stem = shlex.join(words)
            yield part if not words or _INTERPRETERS.fullmatch(stem) or not part.startswith(stem) else stem


def allows(commands: Sequence[str], line: str) -> bool:
    allowed = list(prefixes(commands))
    parts = [part.strip() for part in re.split(_JOINTS, line)]
    plain = not re.search(r"[|&<>`$\n]", " ".join(parts).replace("2>&1", ""))
    return line in commands or (plain and all(any(f"{p} ".startswith(f"{one} ") for one in allowed) for p in parts))
