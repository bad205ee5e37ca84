"""Checks a reviewer's remark against the diff. It gets grade B if the quoted line is there, and grade C if not."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dietrich.base import text
from dietrich.git import Change, Line
from dietrich.judge.review.answer import Remark
from dietrich.judge.review.parts import shown
from dietrich.model.verdict import Finding, fingerprint
from dietrich_adapters.secrets import scrub

SHORTEST_EXCERPT = 8


class _Match(NamedTuple):
    change: Change
    lines: list[Line]
    above: list[Line]
    """Up to two lines of context."""
    is_whole: bool
    """Whether the lines were quoted in full."""


def is_named(change: Change, name: str) -> bool:
    """Whether the name refers to this file. Models also write `./x`, `b/x`, or an absolute path in their checkout."""
    forms = {name, name.strip("`\"' "), re.sub(r"^(\./|[ab]/|/.*/checkout/)", "", name)}
    return any(path in forms or shown(path) in forms for path in change.paths)


def graded(remark: Remark, changes: list[Change]) -> Finding:
    finding = Finding(
        rule="review",
        severity=remark.severity,
        grade="C",
        path=remark.path,
        tag=remark.tag,
        fingerprint=fingerprint(remark.path, _normalised(remark.quote)),
        what=text.clip(remark.what, 2000),
        why=text.clip(remark.why, 2000),
        fix=text.clip(remark.fix, 2000),
    )
    named = [change for change in changes if remark.path in change.paths]
    named = named or [change for change in changes if is_named(change, remark.path)]
    matches = [match for change in named for match in _matches(remark.quote, change)]
    if not matches:
        return finding

    def distance(match: _Match) -> tuple[bool, int, bool]:
        first = match.lines[0]
        return not match.is_whole, abs((first.new or first.old or 0) - (remark.line or 0)), first.mark != "+"

    change, lines, above, is_whole = min(matches, key=distance)
    removed = any(line.mark == "-" for line in lines)
    numbers = [line.old if removed else line.new for line in lines]
    same_text = [line for line in change.lines("+- ") if _normalised(line.text) == _normalised(lines[0].text)]
    occurrence = [line for line in same_text if (line.mark == "-") == (lines[0].mark == "-")].index(lines[0])
    replacement = remark.replacement if is_whole and not removed and (remark.replacement or remark.tag) else None
    return finding.but(
        grade="B",
        path=change.path,
        line=numbers[0],
        end_line=numbers[-1],
        side="old" if removed else "new",
        code=scrub("\n".join(line.text for line in (*above, *lines))),
        replacement=replacement and scrub(_indented(replacement, lines[0].text)),
        lines_saved=_lines_saved(remark, replacement, len(lines), len(change.lines("+"))),
        test=remark.test,
        fingerprint=fingerprint(change.path, _normalised(lines[0].text), occurrence),
    )


def _normalised(code: str) -> str:
    return " ".join(text.escaped(scrub(code)).split())


def _matches(quote: str, change: Change) -> Iterator[_Match]:
    without_margin = re.sub(r"(?m)^ *(\d+ +[-+]?|[-+])", "", quote)
    for form in dict.fromkeys([quote, without_margin, quote.strip().strip("`")]):
        wanted = [_normalised(line) for line in form.strip().split("\n")]
        if not wanted[0]:
            continue
        for side in ([line for line in hunk if line.mark != other] for hunk in change.hunks for other in "-+"):
            actual = [_normalised(line.text) for line in side]
            for at in range(len(side)):
                lines = side[at : at + len(wanted)]
                above = side[max(0, at - 2) : at]
                if actual[at : at + len(wanted)] == wanted:
                    yield _Match(change, lines, above, is_whole=True)
                elif len(wanted) == 1 and len(wanted[0]) >= SHORTEST_EXCERPT and wanted[0] in actual[at]:
                    yield _Match(change, lines, above, is_whole=False)


def _indented(replacement: str, replaced: str) -> str:
    """Restore the indent. A model that quotes a line without its indent leaves it out of the replacement too."""
    indent = replaced[: len(replaced) - len(replaced.lstrip())]
    lines = replacement.strip("\n").split("\n")
    if not lines[0][:1].isspace():
        lines = [indent + line if line else "" for line in lines]
    return "\n".join(lines)


def _lines_saved(remark: Remark, replacement: str | None, quoted: int, added: int) -> int | None:
    """Count the lines if possible. Otherwise take the reviewer's figure, but no more than the change added."""
    if not remark.tag:
        return None
    counted = quoted - len(replacement.splitlines()) if replacement is not None else 0
    return max(0, counted if counted > 0 else min(remark.lines_saved or 0, added))
