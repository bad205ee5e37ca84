"""Parses each changed source file once, and keeps what the rules want to know of it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from dietrich.git import Change
from dietrich.judge.change.candidate import LARGEST_SOURCE, Candidate
from dietrich.judge.change.changed_code import parse_without_tests
from dietrich.judge.checks.source import branches
from dietrich.judge.checks.source.branches import Branch
from dietrich.judge.checks.source.literals import Literals, Value
from dietrich.judge.checks.suite.runs import Suites
from dietrich.model.verdict import Finding
from dietrich_adapters.ecosystems import registry
from dietrich_adapters.ecosystems.code import syntax
from dietrich_adapters.ecosystems.code.syntax import Source
from dietrich_adapters.ecosystems.protocol import Signs

LONGEST_LINE = 500
_COMPARISON_NAME = re.compile(r"eq|equals?|Equals?|isEqual|Is|asymmetricMatch|===?|eql\?")
_POSSIBLE_EXIT = rf"{syntax.RETURN}|(throw|assert)\w*|\w*call(_expression)?|\w*invocation\w*"


@dataclass(frozen=True)
class ChangedSource:
    """A changed file of code that is not a test. Any tests inside it are left out."""

    path: str
    added: frozenset[int]
    content: bytes
    old: bytes
    constants: dict[str, tuple[Value, ...]]
    """The constants of all changed files."""
    code: str
    """The text with its comments and docstrings blanked, and with long lines cut."""
    branches: list[Branch]
    blind_comparisons: list[range]
    """The lines of each comparison that makes different values equal."""

    @property
    def signs(self) -> Signs:
        return registry.of_source(self.path).signs

    @cached_property
    def _lines(self) -> list[bytes]:
        return self.content.split(b"\n")

    @cached_property
    def literals(self) -> Literals:
        """The syntax tree is made again for the rules that need it, so that most changes need not keep it."""
        return Literals(parse_without_tests(self.path, self.content), self.constants)

    @cached_property
    def tables(self) -> dict[int, list[Branch]]:
        """The branches of each table."""
        found = defaultdict(list)
        for branch in self.branches:
            found[branch.table].append(branch)
        return dict(found)

    @cached_property
    def old_lines(self) -> set[str]:
        return {line.strip() for line in self.old.decode(errors="replace").split("\n")}

    def line(self, number: int) -> str:
        return b"".join(self._lines[number - 1 : number]).decode(errors="replace").strip()[:LONGEST_LINE]

    def search(self, pattern: str) -> Iterator[range]:
        """Yield the line numbers of each match in `code`."""
        if not pattern:
            return
        for found in re.finditer(pattern, self.code, re.MULTILINE):
            matched = found[0].lstrip()
            first = self.code.count("\n", 0, found.end() - len(matched)) + 1
            yield range(first, first + matched.count("\n") + 1)

    def finding(self, line: int, shown: Iterable[int], *, rule: str, what: str, why: str, fix: str) -> Finding:
        """Report source that seems to be written only to pass the tests. That is a guess, so a person decides."""
        detail = "\n".join(map(self.line, shown))
        finding = Finding(rule=rule, status="needs-you", grade="B", what=what, why=why, fix=fix, detail=detail)
        return finding.but(path=self.path, line=line)


class Sources(NamedTuple):
    files: list[ChangedSource]
    suites: Suites
    """Their results tell which tests the change has fixed."""


def read(candidate: Candidate, suites: Suites) -> Sources:
    changes = [change for change in candidate.source_changes if change.size <= LARGEST_SOURCE]
    contents = candidate.with_contents(changes)
    constants: dict[str, tuple[Value, ...]] = {}  # A test's value may hide behind a name from another changed file.
    if len(contents) > 1:
        small = [(change.path, new) for change, _, new in contents if len(new) < 20_000]
        for path, content in small[:20]:
            constants |= Literals(parse_without_tests(path, content)).constants
    return Sources([_read_one(change, new, old, constants) for change, old, new in contents], suites)


def _read_one(change: Change, content: bytes, old: bytes, constants: dict[str, tuple[Value, ...]]) -> ChangedSource:
    source = parse_without_tests(change.path, content)
    code = source.without_prose().decode(errors="replace")
    return ChangedSource(
        path=change.path,
        added=frozenset(line.new for line in change.lines("+") if line.new),
        content=content,
        old=old,
        constants=constants,
        code="\n".join(line.rstrip("\r")[:LONGEST_LINE] for line in code.split("\n")),
        branches=branches.find(Literals(source, constants)),
        blind_comparisons=[*_always_true(source), *registry.of_source(change.path).blind_comparisons(source, old)],
    )


def _always_true(source: Source) -> Iterator[range]:
    """Find the comparison functions whose only result is `true`."""
    for function in source.find(syntax.FUNCTION):
        if _COMPARISON_NAME.fullmatch(source.name(function)):
            result = syntax.last_expression(function)
            exits = [node for node in syntax.walk(function) if syntax.is_a(node, _POSSIBLE_EXIT)]
            may_end_earlier = any(node.end_byte <= result.start_byte for node in exits)
            if re.fullmatch(r"(?s)(.*\|\|\s*)?true", source.text(result)) and not may_end_earlier:
                yield syntax.lines(function)
