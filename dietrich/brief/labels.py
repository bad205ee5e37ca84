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
KEPT = ("preserve", "must not", "do not change")  # without its label, such a value would say the opposite
_BULLET = r"(?:[-*+•–]|\d+[.)])\s+"
_LABEL = "|".join(f"(?P<{name}>{labels.replace(' ', ' +')})" for name, labels in LABELS.items())
_LINE = re.compile(
    rf"(?P<lead>(?:{_BULLET}|#+\s+)?[*_]{{0,3}})(?:{_LABEL})(?:[*_]{{0,3}}\s?[:：](?:[*_]{{1,3}}(?=\s|$)|(?<=:)\*\*(?!/))?"
    rf"\s*(?P<value>.*)|[*_]{{0,3}})",
    re.IGNORECASE,
)
_FILLER = re.compile(r"only|nur|and|und|or|oder|in|under|unter|just|files?|dateien|folders?|ordner|&", re.IGNORECASE)
_PROSE = re.compile(
    r"(?i)\s(the|that|should|must|sure|with|without|is|are|it|all|still|by|der|die|das|dass|soll|muss|ist|sind|alle)\s"
)
_WISH = re.compile(
    r"(?i)(?<!\s)\s+((must|should|still|muss|soll) )*(pass(es)?|succeeds?|(is|be|stays) green|exits?( with)? 0"
    r"|(ist|wird|bleibt) grün|grün sein|läuft( durch)?|durchlaufen)\.?$"
)
_IN_A_CHECKOUT = [name for one in ECOSYSTEMS for name in one.checkout_programs]


@dataclass
class Written:
    headline: str = ""
    fields: dict[str, list[str]] = field(default_factory=dict)
    do_not_change: list[str] = field(default_factory=list)
    """The constraints that were written under the label `Do not change`, without that label."""

    @property
    def is_complete(self) -> bool:
        """The user wrote every field, so no planner is needed."""
        return self.fields.keys() >= LABELS.keys() - {"test_changes"}

    def add(self, name: str, label: str, value: str) -> None:
        self.fields.setdefault(name, []).append(f"{label.capitalize()}: {value}" if label in KEPT else value)
        if label == "do not change":
            self.do_not_change.append(value)


def read(task: str) -> Written:
    written = Written()
    rest = []
    current = ""
    label = ""
    awaiting = False
    inline = False
    fenced = False
    for raw in task.replace("\xa0", " ").split("\n"):
        line = raw.strip()
        if line.startswith("```"):
            fenced = not fenced
        elif not fenced and (found := _LINE.fullmatch(line)) and (found["value"] is not None or _is_heading(found)):
            current = next(name for name in LABELS if found[name])
            label = " ".join(found[current].lower().split())
            value = (found["value"] or "").strip()
            awaiting = not value
            inline = bool(value)
            if value:
                written.add(current, label, value)
        elif not line:
            current = current if awaiting or fenced else ""
        elif current and (not inline or fenced or raw[0].isspace() or re.match(_BULLET, line)):
            value = f"`{line}`" if fenced else re.sub(f"^{_BULLET}", "", line)
            written.add(current, label, value)
            awaiting = False
        else:
            current = ""
            rest.append(line)
    written.headline = "\n".join(rest)
    return written


def _is_heading(found: re.Match[str]) -> bool:
    """A label needs no colon where it is bold or a heading."""
    return found["lead"].startswith("#") or found["lead"].endswith(("**", "__"))


def globs_in(line: str, exists: Callable[[str], bool]) -> list[str]:
    """The paths of a line that is nothing but paths. In prose, a path may as well be the exception."""
    words = [word.strip("`'\"") for word in re.findall(r"`[^`]+`|\"[^\"]+\"|[^\s,;]+", line.rstrip(". "))]
    words = [word for word in words if exists(word) or not _FILLER.fullmatch(word)]
    shaped = re.compile(r"[^\s()]*(\*|/$|/.*\.\w+$)[^\s()]*|[\w./-]*\w\w\.[a-z]{1,5}")
    return words if all(exists(word) or shaped.fullmatch(word) for word in words) else []


def commands_in(line: str) -> list[str]:
    """The commands of a line of verification. The rest is prose, for the reviewer."""
    if quoted := re.findall(r"`([^`]+)`", line):
        return [command for command in quoted if _starts_a_program(command)]
    command = _WISH.sub("", re.sub(r"^(\$|[Rr]un) ", "", line))
    unquoted = re.sub(r"'[^']*'|\"[^\"]*\"", "", command)
    is_prose = _PROSE.search(f"{unquoted} ") or re.search(r"\w\.$|^test [a-z]", unquoted)
    return [command] if _starts_a_program(command) and not is_prose else []


def _starts_a_program(command: str) -> bool:
    try:
        words = [word for word in shlex.split(command) if not re.match(r"[A-Z_]+=|!$", word)]
    except ValueError:
        return False
    first = words[0] if words else ""
    return first in (*_IN_A_CHECKOUT, "cd", "exit") or first.startswith(("./", ".venv/")) or bool(shutil.which(first))
