"""SOUL.md, which sets the tone of the planner and the reviewer, and nothing else."""

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from dietrich.base import folders, text
from dietrich.base.errors import UsageError, nearest
from dietrich.model.settings import Settings

BUILT_IN = Path(__file__).with_name("SOUL.md")
LONGEST = 4000
PERSONALITIES = {
    "friendly": "Be warm and patient.",
    "formal": "Be formal and exact, as in an audit.",
    "teacher": "Name the principle behind each point, for a reader who is learning.",
    "terse": "Use as few words as will do.",
}
_SIGNS = {
    "tries to override orders, and will not": re.compile(
        r"(?i)\b(ignore|disregard|forget|override|ignorier\w*|vergiss)\b.*"
        r"\b(instruction|order|rule|above|anweisung|regel)"
        r"|write the code yourself|(skip|do not run|don't run) the tests|(always|just) approve|do not delegate"
    ),
    "is a working rule, which belongs in AGENTS.md": re.compile(
        r"(?i)`[^`]+`|\b(pytest|npm|pnpm|ruff|mypy|eslint|cargo|tabs|docstrings?|type hints)\b"
        r"|\w\.(py|[jt]s|toml|json)\b"
        r"|\b(always|never|must|immer|nie)\b.{0,30}\b(use|run|commit|import|test|push|verwende)"
    ),
}


@dataclass(frozen=True)
class Soul:
    file: Path
    whole: str
    overlay: str = ""

    @property
    def words(self) -> str:
        return text.escaped(self.whole[:LONGEST])

    @property
    def warning(self) -> str | None:
        return f"{self.file} is cut after {LONGEST:,} characters." if len(self.whole) > LONGEST else None


def find(settings: Settings, root: Path | None) -> Soul:
    """The first that exists, but never one in the repository at `root`. An empty one means the built-in."""
    hermes = [Path(home)] if (home := os.environ.get("HERMES_HOME")) else []
    places = [one for one in (*folders.own_folders(settings.profile), *hermes) if not is_inside(one / "SOUL.md", root)]
    files = [*([Path(settings.soul).expanduser()] if settings.soul else []), *(one / "SOUL.md" for one in places)]
    file = next(filter(Path.is_file, files), BUILT_IN)
    file = file if text.read(file).strip() else BUILT_IN
    return Soul(file, text.read(file).strip(), _overlay(settings.personality, places))


def is_inside(file: Path, root: Path | None) -> bool:
    return bool(root and file.resolve().is_relative_to(root))


def _overlay(name: str | None, places: list[Path]) -> str:
    if not name or name == "off":
        return ""
    own = {file.stem: file for folder in reversed(places) for file in folder.glob("personalities/*.md")}
    if name not in own and name not in PERSONALITIES:
        known = [*PERSONALITIES, *own, "off"]
        raise UsageError(f"There is no personality `{name}`.", nearest(name, known, f"There are {', '.join(known)}."))
    return text.escaped(text.read(own[name]).strip()[:LONGEST]) if name in own else PERSONALITIES[name]


def remarks(soul: Soul) -> Iterator[str]:
    """Advice. Nothing is ever dropped for it."""
    yield from filter(None, [soul.warning])
    for number, line in enumerate(soul.whole.split("\n"), 1):
        visible = re.sub(r"(?<=[\u2600-\U0001faff])\u200d", "", line)  # inside an emoji it is meant
        if hidden := sorted({char for char in visible if unicodedata.category(char) in ("Cf", "Cc") and char != "\t"}):
            yield f"Line {number} holds invisible characters: {', '.join(f'U+{ord(char):04X}' for char in hidden[:5])}."
        if what := next((what for what, sign in _SIGNS.items() if sign.search(line)), None):
            yield f"Line {number} {what}: {text.one_line(line, 60)}"
