"""The statements that a change adds or alters, by function, with what the recorded lines say about each."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from dietrich.git import Change
from dietrich.judge.change.candidate import LARGEST_SOURCE, Candidate
from dietrich_adapters.ecosystems import paths, registry
from dietrich_adapters.ecosystems.code import statements, syntax
from dietrich_adapters.ecosystems.code.statements import Statement
from dietrich_adapters.ecosystems.reports.lines import Lines


class Changed(NamedTuple):
    lines: tuple[int, ...]
    """The changed lines of one statement."""
    was_run: bool | None
    """None says that this is not known."""
    statement: int | None = None
    """Its place in `statements_of`, because syntax trees take too much memory. An unparsed file has only lines."""


@dataclass(frozen=True)
class ChangedFunction:
    """The changed code outside any function counts as one, with an empty name."""

    path: str
    name: str
    changed: list[Changed]
    is_new: bool = False
    is_entered: bool | None = None

    @property
    def label(self) -> str:
        return f"{self.name}() in {self.path}" if self.name else self.path

    @property
    def is_parsed(self) -> bool:
        return any(part.statement is not None for part in self.changed)

    @property
    def untested(self) -> list[int]:
        """The changed lines that no test runs."""
        return sorted({line for part in self.changed if part.was_run is False for line in part.lines})


def find(candidate: Candidate, records: list[dict[str, Lines]]) -> Iterator[ChangedFunction]:
    """`records` has the recorded lines of each suite."""
    changes = [change for change in candidate.source_changes if change.size <= LARGEST_SOURCE]
    for change, old, new in candidate.with_contents(changes):
        path = change.path
        if not paths.of_kind("tooling")(path) and not paths.of_kind("test_settings")(path):
            yield from _in_file(change, old, new, [record[path] for record in records if path in record])


def statements_of(candidate: Candidate, path: str) -> list[Statement]:
    return statements.find(parse_without_tests(path, candidate.new.contents([path])[path]))


def parse_without_tests(path: str, content: bytes) -> syntax.Source:
    return paths.parse(path, registry.of_source(path).split_tests(content)[0])


def _in_file(change: Change, old: bytes, new: bytes, records: list[Lines]) -> Iterator[ChangedFunction]:
    path = change.path
    added = {line.new for line in change.lines("+") if line.new}
    before = parse_without_tests(path, old)
    after = parse_without_tests(path, new)
    if not paths.has_grammar(path) or after.root.has_error:
        yield _by_lines_alone(path, added, records)
        return
    unmatched = Counter(statement.shape for statement in statements.find(before))
    by_function = defaultdict(list)
    places = {statement: place for place, statement in enumerate(statements.find(after))}
    for statement in places:
        by_function[statement.function].append(statement)
        if added.isdisjoint(statement.lines):
            unmatched[statement.shape] -= 1
    first_lines = Counter(statements.function_lines(after))
    old_names = before.function_names()
    for group in by_function.values():
        was_run = {statement: _was_run(statement, records, first_lines) for statement in group}
        changed = []
        for statement in group:
            if added.isdisjoint(statement.lines):
                continue
            unmatched[statement.shape] -= 1
            if unmatched[statement.shape] < 0:  # Otherwise it was only moved, or laid out anew.
                changed.append(Changed(tuple(statement.lines & added), was_run[statement], places[statement]))
        if changed:
            name = group[0].function_name
            is_new = name not in old_names
            yield ChangedFunction(path, name, changed, is_new, _any_of(list(was_run.values())))


def _by_lines_alone(path: str, added: set[int], records: list[Lines]) -> ChangedFunction:
    run = {line for record in records for line in record.run}
    missed = {line for record in records for line in record.missed or ()}
    known = [Changed((line,), line in run) for line in sorted(added & (run | missed))]
    is_recorded = bool(records) and all(record.missed is not None for record in records)
    return ChangedFunction(path, "", known if is_recorded else [Changed(tuple(added), None)])


def _was_run(statement: Statement, records: list[Lines], first_lines: Counter[int]) -> bool | None:
    function = statement.innermost_function
    start = syntax.lines(function).start if function else 0

    def according_to(record: Lines) -> bool | None:
        if start in record.never_called and first_lines[start] == 1:
            return False
        if not statement.lines.isdisjoint(record.run):
            return True
        return False if record.missed is None or statement.lines & record.missed else None

    return _any_of(list(map(according_to, records)))


def _any_of(answers: list[bool | None]) -> bool | None:
    """One yes is enough, and one no counts only where nothing says yes."""
    return max((answer for answer in answers if answer is not None), default=None)
