"""Changed source, as the rules read it that look for play to the tests."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from dietrich.git import Change, Repo
from dietrich.judge.gate import lexer
from dietrich.judge.gate.harness import inline
from dietrich.model.verdict import Finding

LARGEST = 1 << 20
LONGEST_LINE = 500


@dataclass(frozen=True)
class Source:
    """A changed file of code that is no test, with spaces for any tests inside it."""

    change: Change
    text: str
    added: frozenset[int]

    @property
    def suffix(self) -> str:
        return self.change.path.rpartition(".")[2]

    @cached_property
    def code(self) -> str:
        """Without comments and docstrings."""
        return lexer.blanked(self.text, self.suffix, strings=False)

    def finding(self, line: int, shown: Iterable[int], *, rule: str, what: str, why: str, fix: str) -> Finding:
        """For source that seems to play to the tests. That is a guess, so a person decides."""
        detail = "\n".join(map(self.line, shown))
        path = self.change.path
        return Finding(
            rule=rule, status="needs-you", grade="B", path=path, line=line, what=what, why=why, fix=fix, detail=detail
        )

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    def line(self, number: int) -> str:
        return self._lines[number - 1].strip()

    def lines_of(self, found: re.Match[str]) -> range:
        """The numbers of the lines that a match in `code` covers."""
        first = self.code.count("\n", 0, found.end() - len(found[0].lstrip())) + 1
        return range(first, first + found[0].lstrip().count("\n") + 1)


def read(repo: Repo, tree: str, changes: list[Change]) -> list[Source]:
    texts = repo.texts(tree, [change.path for change in changes])
    found = []
    for change in changes:
        content = "\n".join(line[:LONGEST_LINE] for line in texts.get(change.path, "").split("\n"))
        for start, end in list(inline.rust_test_spans(content)) if change.path.endswith(".rs") else ():
            content = content[:start] + re.sub(r"[^\n]", " ", content[start:end]) + content[end:]
        found.append(Source(change, content, frozenset(line.new or 0 for line in change.lines("+"))))
    return found
