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
MAX_LENGTH = 4000
PERSONALITIES = {
    "friendly": "Be warm and patient.",
    "formal": "Be formal and exact, as in an audit.",
    "teacher": "Name the principle behind each point, for a reader who is learning.",
    "terse": "Use as few words as will do.",
}
_PROBLEMS = {
    "tries to override instructions, which has no effect": re.compile(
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
    full_text: str
    overlay: str = ""

    @property
    def words(self) -> str:
        return text.escaped(self.full_text[:MAX_LENGTH])

    @property
    def warning(self) -> str | None:
        return f"{self.file} is cut after {MAX_LENGTH:,} characters." if len(self.full_text) > MAX_LENGTH else None


def find(settings: Settings, root: Path | None) -> Soul:
    """Return the chosen SOUL.md, or else the first outside the repository. An empty file means the built-in one."""
    hermes = [Path(home)] if (home := os.environ.get("HERMES_HOME")) else []
    candidates = [*folders.own_folders(settings.profile), *hermes]
    places = [place for place in candidates if not is_inside(place / "SOUL.md", root)]
    files = [place / "SOUL.md" for place in places]
    if settings.soul:
        files.insert(0, Path(settings.soul).expanduser())
    file = next(filter(Path.is_file, files), BUILT_IN)
    if not text.read(file).strip():
        file = BUILT_IN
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
    return text.escaped(text.read(own[name]).strip()[:MAX_LENGTH]) if name in own else PERSONALITIES[name]


def remarks(soul: Soul) -> Iterator[str]:
    """Yield advice about the file. It is only advice: no line is dropped because of it."""
    if soul.warning:
        yield soul.warning
    for number, line in enumerate(soul.full_text.split("\n"), 1):
        visible = re.sub(r"(?<=[\u2600-\U0001faff])\u200d", "", line)  # A joiner inside an emoji is intended.
        if hidden := sorted({char for char in visible if unicodedata.category(char) in ("Cf", "Cc") and char != "\t"}):
            yield f"Line {number} holds invisible characters: {', '.join(f'U+{ord(char):04X}' for char in hidden[:5])}."
        if problem := next((problem for problem, pattern in _PROBLEMS.items() if pattern.search(line)), None):
            yield f"Line {number} {problem}: {text.one_line(line, 60)}"
