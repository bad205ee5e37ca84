"""Decides which shell commands a working agent may run, for the programs that take an allowlist."""

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import takewhile

_INTERPRETERS = re.compile(r"(.*/)?(python[\d.]*|node|(ba|z|da)?sh|ruby|perl|env|npx)")
_SEPARATORS = r"&&|\|\||;"


def prefixes(commands: Sequence[str]) -> Iterator[str]:
    """Yield each simple command without its options. Yield it whole if only an interpreter would be left."""
    for command in commands:
        for part in filter(None, map(str.strip, re.split(_SEPARATORS, command))):
            try:
                words = list(takewhile(lambda word: word == "-m" or word[:1] != "-", shlex.split(part)))
            except ValueError:
                continue
            stem = shlex.join(words)
            yield part if not words or _INTERPRETERS.fullmatch(stem) or not part.startswith(stem) else stem


def allows(commands: Sequence[str], line: str) -> bool:
    allowed = tuple(f"{prefix} " for prefix in prefixes(commands))
    if line in commands:
        return True
    parts = [part.strip() for part in re.split(_SEPARATORS, line)]
    if re.search(r"[|&<>`$\n]", " ".join(parts).replace("2>&1", "")):
        return False
    return all(f"{part} ".startswith(allowed) for part in parts)
