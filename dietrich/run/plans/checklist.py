"""Reads the tasks in a Markdown checklist."""

import re
from typing import NamedTuple

from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich.brief.code_blocks import code_lines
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


class _Box(NamedTuple):
    indent: int
    text_indent: int
    item: int | None
    """The index of its item, or None if the box is ticked."""


def checklist(content: str) -> list[Item]:
    """Return each open item together with its indented lines. A box in a code block or a comment is no item."""
    lines = [line.rstrip() for line in content.replace("\xa0", " ").expandtabs(4).split("\n")]
    code = code_lines(lines)
    items: list[Item] = []
    enclosing: list[_Box] = []
    for index, line in enumerate(lines):
        is_code = index in code
        if not is_code and (found := _ITEM.fullmatch(line)):
            indent = len(found[1])
            is_open = found[2] == " "
            enclosing = [box for box in enclosing if box.indent < indent]
            parent = next((box.item for box in reversed(enclosing) if box.item is not None), None)
            enclosing.append(_Box(indent, line.index("["), len(items) if is_open else None))
            if is_open:
                items.append(Item(found[3], parent))
        elif not is_code and _NEARLY_AN_ITEM.match(line):
            raise UsageError(f"Line {index + 1} is not a proper item: {text.one_line(line, 60)}", _REMEDY)
        elif line and not line[0].isspace():
            enclosing = []
        elif enclosing and (current := enclosing[-1].item) is not None:
            # Code keeps its indentation within the item, so that it is still code in the task.
            margin = enclosing[-1].text_indent if is_code else len(line)
            dedented = line[:margin].lstrip() + line[margin:]
            items[current] = items[current]._replace(task=f"{items[current].task}\n{dedented}")
    if not items:
        raise UsageError("The file has no open item.", _REMEDY)
    return [item._replace(task=item.task.rstrip()) for item in items]
