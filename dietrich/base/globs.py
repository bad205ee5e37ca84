"""Matches paths against the patterns that users and adapters give."""

import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from unicodedata import normalize


def matcher(globs: Sequence[str]) -> Callable[[str], bool]:
    """Return a test for paths. The globs are read as in .gitignore."""
    if not globs:
        return lambda path: False
    from pathspec import GitIgnoreSpec  # A cached check does without it.

    lines = ["*" if glob in (".", "./") else re.sub(r"^\./", "/", glob) for glob in globs]
    spec = GitIgnoreSpec.from_lines(normalize("NFC", line) for line in lines)  # macOS may keep accents apart.
    return lambda path: spec.match_file(normalize("NFC", path))


def as_flags(flag: str, paths: Iterable[str], earlier: Iterable[str] = ()) -> str:
    """Return the shell words that give a flag these very paths. It replaces its `earlier` globs, so they are kept."""
    exact = [re.sub(r"[\\*?\[\]]|^[!#]", r"\\\g<0>", path) for path in paths]
    return " ".join(f"{flag} {shlex.quote(glob)}" for glob in dict.fromkeys([*earlier, *exact]))


def below(names: Sequence[str], files: Iterable[str]) -> list[str]:
    """Return the files that have one of these names or lie in a folder that has. It is quicker than `matcher`."""
    patterns = [re.escape(name.rstrip("/")).replace(r"\*", "[^/]*") for name in names] or ["(?!)"]
    search = re.compile(f"/(?i:{'|'.join(patterns)})/").search
    return [path for path in files if search(f"/{path}/")]
