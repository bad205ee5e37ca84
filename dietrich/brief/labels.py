"""Reads the contract fields that a user wrote into the task."""

import re
import shlex
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field

from dietrich_adapters.ecosystems.registry import ECOSYSTEMS

LABELS = {
    "outcome": "outcome|goal|done|done when|ergebnis|ziel",
    "verification": "verification|verify|verified by|evidence|proof|überprüfung|ueberpruefung|u\u0308berpru\u0308fung",
    "constraints": "constraints|constraint|preserve|must not|do not change|einschränkungen|einschraenkungen"
    "|einschra\u0308nkungen",
    "boundaries": "boundaries|boundary|scope|allowed|files|grenzen",
    "stop_when": "stop when|stop_when|blocked|stop if blocked|stop when blocked|give up when"
    "|beenden sie den vorgang,? wenn",
    "test_changes": "test changes|test_changes",
}
_PROHIBITIONS = ("preserve", "must not", "do not change")  # Without its label, such a value says the opposite.
_BULLET = r"(?:[-*+•–]|\d+[.)])\s+"
_LABEL = "|".join(f"(?P<{name}>{labels.replace(' ', ' +')})" for name, labels in LABELS.items())
_LINE = re.compile(
    rf"(?P<lead>(?:{_BULLET}|#+\s+)?[*_]{{0,3}})(?:{_LABEL})(?:[*_]{{0,3}}\s?[:：](?:[*_]{{1,3}}(?=\s|$)|(?<=:)\*\*(?!/))?"
    rf"\s*(?P<value>.*)|[*_]{{0,3}})",
    re.IGNORECASE,
)
_EVERYDAY_LABELS = ("evidence", "proof", "files", "scope", "allowed", "blocked")
"""People also use these words where they mean no contract."""
_BUG_REPORT_HEADING = re.compile(
    r"(?im)^[ \t#*_]*+((steps |how )?to reproduce|reproduction( steps)?|describe the (bug|problem)"
    r"|(expected|actual|current) (behaviou?r|results?)|what (happened|did you expect)\??|additional context"
    r"|schritte zum reproduzieren|erwartetes (verhalten|ergebnis))[ \t*_]*(:.*)?$"
)
_FILLER = re.compile(r"only|nur|and|und|or|oder|in|under|unter|just|files?|dateien|folders?|ordner|&", re.IGNORECASE)
_PROSE = re.compile(
    r"(?i)\s(the|that|should|must|sure|with|without|is|are|it|all|still|by|der|die|das|dass|soll|muss|ist|sind|alle)\s"
)
_EXPECTED_RESULT = re.compile(
    r"(?i)(?<!\s)\s+((must|should|still|muss|soll) )*(pass(es)?|succeeds?|(is|be|stays) green|exits?( with)? 0"
    r"|(ist|wird|bleibt) grün|grün sein|läuft( durch)?|durchlaufen)\.?$"
)
_CHECKOUT_PROGRAMS = [name for one in ECOSYSTEMS for name in one.checkout_programs]


@dataclass
class LabelledTask:
    headline: str = ""
    fields: dict[str, list[str]] = field(default_factory=dict)
    do_not_change: list[str] = field(default_factory=list)
    """The constraints that were written under the label `Do not change`, without that label."""

    @property
    def is_complete(self) -> bool:
        """Whether the user wrote every field, so that no planner is needed."""
        return self.fields.keys() >= LABELS.keys() - {"test_changes"}

    def add(self, name: str, label: str, value: str) -> None:
        line = f"{label.capitalize()}: {value}" if label in _PROHIBITIONS else value
        self.fields.setdefault(name, []).append(line)
        if label == "do not change":
            self.do_not_change.append(value)


def read(task: str) -> LabelledTask:
    """A pasted bug report has headings such as `Evidence` and `Files`, which are no fields of a contract."""
    task = task.replace("\xa0", " ")
    labels = [found for line in task.split("\n") if (found := _label_in(line.strip()))]
    specific = [found for found in labels if _words_of(found) not in _EVERYDAY_LABELS]
    if _BUG_REPORT_HEADING.search(task):
        labels = [found for found in specific if not _is_heading(found)]
    elif not specific:
        labels = [found for found in labels if "#" not in found["lead"]]
    return _read(task, {found[0]: found for found in labels})


def _label_in(line: str) -> re.Match[str] | None:
    found = _LINE.fullmatch(line)
    return found if found and (found["value"] is not None or _is_heading(found)) else None


def _field_of(found: re.Match[str]) -> str:
    return next(name for name in LABELS if found[name])


def _words_of(found: re.Match[str]) -> str:
    return " ".join(found[_field_of(found)].lower().split())


def _read(task: str, labels: dict[str, re.Match[str]]) -> LabelledTask:
    written = LabelledTask()
    rest = []
    current = ""
    label = ""
    awaits_value = False
    has_inline_value = False
    in_fence = False
    for raw in task.split("\n"):
        line = raw.strip()
        if line.startswith("```"):
            in_fence = not in_fence
        elif not in_fence and (found := labels.get(line)):
            current = _field_of(found)
            label = _words_of(found)
            value = (found["value"] or "").strip()
            awaits_value = not value
            has_inline_value = bool(value)
            if value:
                written.add(current, label, value)
        elif not line:
            if not awaits_value and not in_fence:
                current = ""
        elif current and (not has_inline_value or in_fence or raw[0].isspace() or re.match(_BULLET, line)):
            value = f"`{line}`" if in_fence else re.sub(f"^{_BULLET}", "", line)
            written.add(current, label, value)
            awaits_value = False
        else:
            current = ""
            rest.append(line)
    written.headline = "\n".join(rest)
    return written


def _is_heading(found: re.Match[str]) -> bool:
    """A label needs no colon where it is bold or a heading."""
    return found["lead"].startswith("#") or found["lead"].endswith(("**", "__"))


def globs_in(line: str, exists: Callable[[str], bool]) -> list[str]:
    """Return the paths of a line that holds only paths. In a sentence, a path could also name an exception."""
    words = [word.strip("`'\"") for word in re.findall(r"`[^`]+`|\"[^\"]+\"|[^\s,;]+", line.rstrip(". "))]
    words = [word for word in words if exists(word) or not _FILLER.fullmatch(word)]
    path_like = re.compile(r"[^\s()]*(\*|/$|/.*\.\w+$)[^\s()]*|[\w./-]*\w\w\.[a-z]{1,5}")
    return words if all(exists(word) or path_like.fullmatch(word) for word in words) else []


def commands_in(line: str) -> list[str]:
    """Return the commands in a line of the verification. The rest is prose, which the reviewer checks."""
    if quoted := re.findall(r"`([^`]+)`", line):
        return [command for command in quoted if _starts_a_program(command)]
    command = _EXPECTED_RESULT.sub("", re.sub(r"^(\$|[Rr]un) ", "", line))
    unquoted = re.sub(r"'[^']*'|\"[^\"]*\"", "", command)
    is_prose = _PROSE.search(f"{unquoted} ") or re.search(r"\w\.$|^test [a-z]", unquoted)
    return [command] if _starts_a_program(command) and not is_prose else []


def _starts_a_program(command: str) -> bool:
    try:
        words = [word for word in shlex.split(command) if not re.match(r"[A-Z_]+=|!$", word)]
    except ValueError:
        return False
    first = words[0] if words else ""
    if first in (*_CHECKOUT_PROGRAMS, "cd", "exit"):
        return True
    return first.startswith(("./", ".venv/")) or bool(shutil.which(first))
