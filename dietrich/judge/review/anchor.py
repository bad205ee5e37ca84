"""Checks a remark against the diff. It is a B if the line that it quotes is really there, and else a C."""

import re
from collections.abc import Iterator
from typing import Any

from dietrich.base import text
from dietrich.git import Change, Line
from dietrich.judge.review.answer import Remark
from dietrich.judge.review.parts import shown
from dietrich.model.verdict import Finding, fingerprint
from dietrich_adapters.secrets import scrub

SHORTEST_EXCERPT = 8


def is_named(change: Change, said: str) -> bool:
    """Models also write `./x`, `b/x`, or the whole path in their checkout."""
    forms = {said, said.strip("`\"' "), re.sub(r"^(\./|[ab]/|/.*/checkout/)", "", said)}
    return any(path in forms or shown(path) in forms for path in change.paths)


def graded(remark: Remark, changes: list[Change]) -> Finding:
    words: dict[str, Any] = {key: text.clip(getattr(remark, key), 2000) for key in ("what", "why", "fix")}
    finding = Finding(
        rule="review",
        severity=remark.severity,
        grade="C",
        path=remark.path,
        tag=remark.tag,
        fingerprint=fingerprint(remark.path, _squeezed(remark.quote)),
        **words,
    )
    named = [one for one in changes if remark.path in one.paths] or [c for c in changes if is_named(c, remark.path)]
    matches = [(change, *match) for change in named for match in _matches(remark.quote, change)]
    if not matches:
        return finding

    def distance(match: tuple[Change, list[Line], list[Line], bool]) -> tuple[bool, int, bool]:
        first = match[1][0]
        return not match[3], abs((first.new or first.old or 0) - (remark.line or 0)), first.mark != "+"

    change, lines, above, whole = min(matches, key=distance)
    removed = any(line.mark == "-" for line in lines)
    first, last = (line.old if removed else line.new for line in (lines[0], lines[-1]))
    twins = [line for line in change.lines("+- ") if _squeezed(line.text) == _squeezed(lines[0].text)]
    twin = [line for line in twins if (line.mark == "-") == (lines[0].mark == "-")].index(lines[0])
    replacement = remark.replacement if whole and not removed and (remark.replacement or remark.tag) else None
    return finding.but(
        grade="B",
        path=change.path,
        line=first,
        end_line=last,
        side="old" if removed else "new",
        code=scrub("\n".join(line.text for line in (*above, *lines))),
        replacement=replacement and scrub(_indented(replacement, lines[0].text)),
        lines_saved=_saved(remark, replacement, len(lines), len(change.lines("+"))),
        test=remark.test,
        fingerprint=fingerprint(change.path, _squeezed(lines[0].text), twin),
    )


def _squeezed(code: str) -> str:
    return " ".join(text.escaped(scrub(code)).split())


def _matches(quote: str, change: Change) -> Iterator[tuple[list[Line], list[Line], bool]]:
    """The quoted lines, the two above them, and whether they were quoted whole."""
    bare = re.sub(r"(?m)^ *(\d+ +[-+]?|[-+])", "", quote)  # with the diff's margin taken off
    for form in dict.fromkeys([quote, bare, quote.strip().strip("`")]):
        wanted = [_squeezed(line) for line in form.strip().split("\n")]
        for side in ([line for line in hunk if line.mark != other] for hunk in change.hunks for other in "-+"):
            have = [_squeezed(line.text) for line in side]
            for at in range(len(side)) if wanted[0] else ():
                lines = side[at : at + len(wanted)]
                above = side[max(0, at - 2) : at]
                if have[at : at + len(wanted)] == wanted:
                    yield lines, above, True
                elif len(wanted) == 1 and len(wanted[0]) >= SHORTEST_EXCERPT and wanted[0] in have[at]:
                    yield lines, above, False


def _indented(replacement: str, replaced: str) -> str:
    """A model that quoted a line without its indent answers without it too."""
    indent = replaced[: len(replaced) - len(replaced.lstrip())]
    lines = replacement.strip("\n").split("\n")
    return "\n".join(lines if lines[0][:1].isspace() else [indent + line if line else "" for line in lines])


def _saved(remark: Remark, replacement: str | None, quoted: int, added: int) -> int | None:
    """Counted where it can be. The reviewer's own figure is taken only up to the lines that were added."""
    if not remark.tag:
        return None
    counted = quoted - len(replacement.splitlines()) if replacement is not None else 0
    return max(0, counted if counted > 0 else min(remark.lines_saved or 0, added))
