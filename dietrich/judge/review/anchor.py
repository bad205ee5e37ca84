"""Finds the line that a reviewer's remark is about. The path and the quote are matched leniently."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

from dietrich.base import text
from dietrich.git import Change, Files, Line
from dietrich.judge.review.answer import Remark
from dietrich.judge.review.functions import LARGEST_FILE
from dietrich.judge.review.parts import shown
from dietrich.model.verdict import Finding, fingerprint
from dietrich_adapters.secrets import scrub

SHORTEST_EXCERPT = 6
_MARGIN = re.compile(r"(?m)^[ \t>]*(L?\d+[ \t]*[ \t:|→])?[ \t]*[-+]?")
_SPACE = re.compile(r"\s+")
_PUNCTUATION = re.compile(r"\W+")


class _Passage(NamedTuple):
    """Lines that follow each other in one version of a file."""

    path: str
    lines: list[Line]


class _Match(NamedTuple):
    path: str
    lines: list[Line]
    above: list[Line]
    """Up to two lines of context."""
    is_whole: bool
    """Whether exactly these lines were quoted, so that a replacement fits them."""


def named(name: str, changes: list[Change]) -> list[Change]:
    """Return the changes that the name fits best, by their new path or their old one."""
    paths = _paths_named(name, [path for change in changes for path in change.paths])
    by_new_path = [change for change in changes if change.path in paths]
    return by_new_path or [change for change in changes if change.old_path in paths]


def _paths_named(name: str, paths: Iterable[str]) -> set[str]:
    """A name may lack leading folders or have more, and may end with a line number."""
    bare = re.sub(r"(:|#L)\d[-:L\d]*$", "", name.strip("`\"' "))
    written = "/" + bare.replace("\\", "/").casefold()
    without_prefix = re.sub(r"^(/\.*|/[ab])+/", "/", written)
    fits = {}
    for path in paths:
        actual = "/" + path.casefold()
        if path in (name, bare) or (not path.isprintable() and shown(path) == name):
            return {path}
        if written.endswith(actual):
            fits[path] = len(actual)
        elif actual.endswith(without_prefix):
            fits[path] = len(without_prefix) - 1
    best = max(fits.values(), default=0)
    return {path for path, length in fits.items() if length == best}


def graded(remark: Remark, changes: list[Change], files: Files | None, edits: list[Change]) -> Finding:
    """The finding has a line if its quote is in a changed file. Without one, it counts only if it is serious.

    `edits` are those since an earlier review. The reviewer saw their removed lines, which are in neither tree.
    """
    own = named(remark.path, changes)
    finding = Finding(
        rule="review",
        severity=remark.severity or "major",
        grade="C",
        path=own[0].path if len(own) == 1 else remark.path,
        tag=remark.tag,
        is_the_task=remark.is_the_task is not False,
        fingerprint=fingerprint(remark.path, _normalised(remark.quote or remark.what)),
        what=text.clip(remark.what, 2000),
        why=text.clip(remark.why, 2000),
        fix=text.clip(remark.fix, 2000),
    )
    is_unchanged_file = not own and files and remark.path in files.paths
    passages = [] if is_unchanged_file else _in_diff(own or changes)
    whole_files = _in_files([change.path for change in own], files)
    if match := _best_match(remark, passages, whole_files):
        return _placed(finding, remark, match, changes)
    if remark.is_serious and not _is_invented(remark, [*changes, *edits], files):
        detail = "The reviewer was asked twice, and quoted no line of the change."
        return finding.but(grade="B", test=remark.test and remark.test.stored(), detail=detail)
    return finding


def _is_invented(remark: Remark, changes: list[Change], files: Files | None) -> bool:
    """Tell whether the remark quotes code that is nowhere, at a place that does not exist."""
    if not remark.quote.strip():
        return False
    own = named(remark.path, changes)
    paths = [change.path for change in own] or sorted(_paths_named(remark.path, files.paths if files else []))
    whole_files = _in_files(paths, files)
    if paths and not whole_files:
        return False  # The file's length is not known, as in a bare patch.
    for passage in (*_in_diff(own), *whole_files):
        if any((line.new or line.old or 0) >= (remark.line or 0) for line in passage.lines):
            return False
    return not _best_match(remark, _in_diff(changes), whole_files)


def _placed(finding: Finding, remark: Remark, match: _Match, changes: list[Change]) -> Finding:
    path, lines, above, is_whole = match
    change = next(change for change in changes if change.path == path)
    first = lines[0]
    removed = any(line.mark == "-" for line in lines)
    numbers = [line.old if removed else line.new for line in lines]
    same_side = change.lines("-" if first.mark == "-" else "+ ")
    same_text = [line for line in same_side if _normalised(line.text) == _normalised(first.text)]
    occurrence = same_text.index(first) if first in same_text else -1
    replacement = remark.replacement if is_whole and not removed and (remark.replacement or remark.tag) else None
    return finding.but(
        grade="B",
        path=path,
        line=numbers[0],
        end_line=numbers[-1],
        side="old" if removed else "new",
        code=scrub("\n".join(line.text for line in (*above, *lines))),
        replacement=replacement and scrub(_indented(replacement, first.text)),
        is_the_task=first.mark != " " if remark.is_the_task is None else remark.is_the_task,
        lines_saved=_lines_saved(remark, replacement, len(lines), len(change.lines("+"))),
        test=remark.test and remark.test.stored(),
        fingerprint=fingerprint(path, _normalised(first.text), occurrence),
    )


def _normalised(code: str) -> str:
    return " ".join(text.escaped(scrub(code)).split())


def _in_diff(changes: list[Change]) -> list[_Passage]:
    passages = []
    for change in changes:
        for hunk in change.hunks:
            passages.append(_Passage(change.path, [line for line in hunk if line.mark != "-"]))
            passages.append(_Passage(change.path, [line for line in hunk if line.mark != "+"]))
    return passages


def _in_files(paths: list[str], files: Files | None) -> list[_Passage]:
    if not files:
        return []
    passages = []
    for path, content in files.contents(paths).items():
        if len(content) <= LARGEST_FILE:
            rows = scrub(content.decode(errors="replace")).removesuffix("\n").split("\n")
            lines = [Line(" ", None, number, row.rstrip("\r")) for number, row in enumerate(rows, 1)]
            passages.append(_Passage(path, lines))
    return passages


def _best_match(remark: Remark, in_diff: list[_Passage], whole_files: list[_Passage]) -> _Match | None:
    """Look for the quote without its white space, then for its words alone, and then for any piece of it."""

    def distance(match: _Match) -> tuple[bool, int, bool]:
        first = match.lines[0]
        return not match.is_whole, abs((first.new or first.old or 0) - (remark.line or 0)), first.mark != "+"

    without_margin = _MARGIN.sub("", remark.quote)
    forms = [remark.quote, without_margin, remark.quote.strip().strip("`")]
    pieces = re.split(r"\n|\\n|\.\.\.|…", without_margin)
    for quotes, ignored in ((forms, _SPACE), (forms, _PUNCTUATION), (pieces, _PUNCTUATION)):
        wanted = sorted({ignored.sub("", _normalised(quote)) for quote in quotes} - {""})
        for passages in (in_diff, whole_files):
            if matches := [match for passage in passages for match in _matches(wanted, passage, ignored)]:
                return min(matches, key=distance)
    return None


def _matches(quotes: list[str], passage: _Passage, ignored: re.Pattern[str]) -> Iterator[_Match]:
    """The lines are searched as one text, so it does not matter where the quote breaks them."""
    rows = [ignored.sub("", _normalised(line.text)) for line in passage.lines]
    starts = [0, *accumulate(map(len, rows))]
    joined = "".join(rows)
    for quote in quotes:
        start = joined.find(quote)
        while start >= 0:
            first = bisect_right(starts, start) - 1
            end = bisect_left(starts, start + len(quote))
            is_whole = ignored is _SPACE and starts[end] - starts[first] == len(quote)
            if is_whole or len(quote) >= SHORTEST_EXCERPT:
                yield _Match(passage.path, passage.lines[first:end], passage.lines[max(0, first - 2) : first], is_whole)
            start = joined.find(quote, starts[first + 1])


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
