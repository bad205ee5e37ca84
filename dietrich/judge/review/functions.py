"""Finds the functions that each part of a diff changes, adds or removes."""

from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple

from dietrich.git import Change, Entry, Line, Repo
from dietrich.judge.change.changed_code import parse_without_tests
from dietrich.judge.review.parts import Part
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.code import references
from dietrich_adapters.ecosystems.code.references import Function

LARGEST_FILE = 500_000
MOST_FILES = 300
_ORDER = ("removed", "changed", "new")


class Changed(NamedTuple):
    path: str
    function: Function
    how: Literal["removed", "changed", "new"]
    """A function that was renamed or moved is removed under its old name, and new under the other."""

    @property
    def word(self) -> str:
        return self.function.called_as(self.path)


def in_parts(repo: Repo, parts: list[Part]) -> list[list[Changed]]:
    """Return each part's functions, first those whose callers are most likely to break."""
    sources = _sources(parts)
    ids = [side.id for change in sources.values() for side in (change.old, change.new) if side]
    blobs = dict(zip(ids, repo.blobs(ids), strict=True))

    @cache
    def defined(path: str, side: Entry | None) -> list[Function]:
        return references.functions(parse_without_tests(path, blobs[side.id] if side else b""))

    def of(part: Part) -> Iterator[Changed]:
        for path, lines in part.lines.items():
            if change := sources.get(path):
                yield from _in_file(path, lines, defined(path, change.old), defined(path, change.new))

    return [sorted(of(part), key=lambda changed: _ORDER.index(changed.how)) for part in parts]


def _sources(parts: list[Part]) -> dict[str, Change]:
    """Return the changed files that are worth parsing, the old ones first."""
    sources = {}
    for part in parts:
        for change in part.changes:
            is_small = max(change.size, change.old_size) <= LARGEST_FILE
            if is_small and paths.has_grammar(change.path) and not paths.is_test(change.path):
                sources[change.path] = change
    old_first = sorted(sources.values(), key=lambda change: not change.old)
    return {change.path: change for change in old_first[:MOST_FILES]}


def _in_file(path: str, lines: list[Line], old: list[Function], new: list[Function]) -> Iterator[Changed]:
    before = {function.label for function in old}
    after = {function.label: function for function in new}
    touched = [
        *_holding(old, {line.old for line in lines if line.mark == "-"}),
        *_holding(new, {line.new for line in lines if line.mark == "+"}),
    ]
    for label, function in {function.label: function for function in touched}.items():
        if label in after:
            yield Changed(path, after[label], "changed" if label in before else "new")
        else:
            yield Changed(path, function, "removed")


def _holding(functions: list[Function], numbers: set[int | None]) -> Iterator[Function]:
    covered = 0
    for function in functions:
        if function.lines[-1] > covered and not numbers.isdisjoint(function.lines):
            yield function
            if function.hides_its_locals:
                covered = function.lines[-1]
