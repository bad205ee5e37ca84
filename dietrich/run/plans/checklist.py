"""Reads the tasks in a Markdown checklist."""

import re
from typing import NamedTuple

from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich.model.contract import Contract

_ITEM = re.compile(r"(\s*)(?:[-*+]|\d+[.)])\s+\[([ xX])\]\s+(.*)")
_NEARLY_AN_ITEM = re.compile(r"\s*+(?:[-*+•–]|\d+[.)])?\s*(\[ *\](?![(\[,])|☐)\s*\w")
_REMEDY = "Write each task as `- [ ] task`."


class Item(NamedTuple):
    task: str
    parent: int | None = None
    """The index of the open item that this one is nested in."""
    contract: Contract | None = None
    """A step of a plan has one already."""


def checklist(content: str) -> list[Item]:
    """Return each open item together with its indented lines."""
    items: list[Item] = []
    enclosing: list[tuple[int, int | None]] = []  # Each is an item's indent and its index, or None if it is done.
    for number, line in enumerate(map(str.rstrip, content.replace("\xa0", " ").expandtabs(4).split("\n")), 1):
        if found := _ITEM.fullmatch(line):
            indent = len(found[1])
            is_open = found[2] == " "
            enclosing = [one for one in enclosing if one[0] < indent]
            parent = next((index for _, index in reversed(enclosing) if index is not None), None)
            enclosing.append((indent, len(items) if is_open else None))
            if is_open:
                items.append(Item(found[3], parent))
        elif _NEARLY_AN_ITEM.match(line):
            raise UsageError(f"Line {number} is not a proper item: {text.one_line(line, 60)}", _REMEDY)
        elif line[:1].isspace() and enclosing and (index := enclosing[-1][1]) is not None:
            items[index] = items[index]._replace(task=f"{items[index].task}\n{line.strip()}")
        elif line and not line[:1].isspace():
            enclosing = []
    if not items:
        raise UsageError("The file has no open item.", _REMEDY)
    return items
