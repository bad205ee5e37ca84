"""Decides which shell commands a working agent may run, for the programs that take an allowlist."""

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import takewhile

_INTERPRETERS = re.compile(r"(.*/)?(python[\d.]*|node|(ba|z|da)?sh|ruby|perl|env|npx)")
_SEPARATORS = ("&&", "||", ";", "|")
_HARMLESS = re.compile(r"2>&1|2?> ?/dev/null|\$\?")
_ASSIGNMENTS = re.compile(r"^(\w+=\S* )+")
EVERYDAY = ("cat", "cd", "chmod", "diff", "echo", "grep", "head", "ls", "mkdir", "pwd", "rg", "sleep", "tail", "wc")
GIT_VERBS = ("add", "blame", "diff", "grep", "log", "ls-files", "mv", "restore", "rm", "show", "stash", "status")
"""They act only on the checkout, which has a git folder of its own."""


def prefixes(commands: Sequence[str]) -> Iterator[str]:
    """Yield each simple command without its options. Yield it whole if only an interpreter would be left."""
    for command in commands:
        for part in filter(None, map(str.strip, re.split(r"&&|\|\||;", command))):
            try:
                words = list(takewhile(lambda word: word == "-m" or word[:1] != "-", shlex.split(part)))
            except ValueError:
                continue
            stem = shlex.join(words)
            yield part if not words or _INTERPRETERS.fullmatch(stem) or not part.startswith(stem) else stem


def allows(commands: Sequence[str], line: str) -> bool:
    """Tell whether each simple command of the line is allowed. A substitution or a redirection never is."""
    if line in commands:
        return True
    line = _HARMLESS.sub("", line)
    if re.search(r"`|\$\(", line):
        return False
    lexer = shlex.shlex(line, posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace = " \t"
    lexer.whitespace_split = True
    lexer.commenters = ""
    parts: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word in (*_SEPARATORS, "\n"):
                parts.append([])
            elif word and not word.strip(lexer.punctuation_chars):
                return False
            else:
                parts[-1].append(word)
    except ValueError:
        return False
    allowed = tuple(_ASSIGNMENTS.sub("", f"{prefix} ") for prefix in prefixes(commands))
    return all(_ASSIGNMENTS.sub("", f"{shlex.join(words)} ").startswith(allowed) for words in parts if words)
