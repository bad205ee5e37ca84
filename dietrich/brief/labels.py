"""Reads the contract fields that a user wrote into the task."""

import re
from dataclasses import dataclass, field

from dietrich.brief.code_blocks import code_lines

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
    lines = task.replace("\xa0", " ").split("\n")
    code = code_lines(lines)
    text_lines = [line for index, line in enumerate(lines) if index not in code]
    labels = [found for line in text_lines if (found := _label_in(line.strip()))]
    specific = [found for found in labels if _words_of(found) not in _EVERYDAY_LABELS]
    if _BUG_REPORT_HEADING.search("\n".join(text_lines)):
        labels = [found for found in specific if not _is_heading(found)]
    elif not specific:
        labels = [found for found in labels if "#" not in found["lead"]]
    return _read(lines, code, {found[0]: found for found in labels})


def _label_in(line: str) -> re.Match[str] | None:
    found = _LINE.fullmatch(line)
    return found if found and (found["value"] is not None or _is_heading(found)) else None


def _field_of(found: re.Match[str]) -> str:
    return next(name for name in LABELS if found[name])


def _words_of(found: re.Match[str]) -> str:
    return " ".join(found[_field_of(found)].lower().split())


def _read(lines: list[str], code: dict[int, str], labels: dict[str, re.Match[str]]) -> LabelledTask:
    written = LabelledTask()
    rest = []
    current = ""
    label = ""
    awaits_value = False
    has_inline_value = False
    for index, raw in enumerate(lines):
        line = code.get(index, raw).strip()
        is_code = index in code
        if not line:
            if not awaits_value and not is_code:
                current = ""
        elif not is_code and (found := labels.get(line)):
            current = _field_of(found)
            label = _words_of(found)
            value = (found["value"] or "").strip()
            awaits_value = not value
            has_inline_value = bool(value)
            if value:
                written.add(current, label, value)
        elif current and (not has_inline_value or is_code or raw[0].isspace() or re.match(_BULLET, line)):
            value = f"`{line}`" if is_code else re.sub(f"^{_BULLET}", "", line)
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
