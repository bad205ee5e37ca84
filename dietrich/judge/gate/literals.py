"""Reads the literal values in source and tests from their syntax trees."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from dietrich_adapters.ecosystems import syntax
from dietrich_adapters.ecosystems.syntax import Source, field, is_a, parts

if TYPE_CHECKING:
    from tree_sitter import Node

Value = float | str
LARGEST_EXPRESSION = 2000
"""In nodes. A larger one is not read, so that deeply nested code does not take quadratic time."""
LONGEST_TEST = 14
"""In lines. The values of a longer test are not taken to belong together."""
_DECIMAL = r"\d+(?:\.\d+)?"
_INDEXING = r"subscript(_expression)?|index_expression|array_access|element_(access_expression|reference)"
_ASSIGNMENT = r"assignment\w*|\w+_declarator|(const|var)_spec|(const|static)_item|const_element|property_declaration"
_COLLECTION = r"tuple\w*|list|array\w*|object|dictionary|hash|literal_value|argument_list|(value_)?arguments"
_CONSTANT_NAME = re.compile(r"(?:\w+(?:\.|::))?([A-Z_]\w*)")
_PUNCTUATION = re.compile(r"[,()\[\]{}.:;!&-]*")


class Expression(NamedTuple):
    values: tuple[Value, ...]
    words: list[str]
    """Its other tokens: names, keywords, operators and brackets."""
    is_constant: bool
    """It has a literal, and computes nothing."""


class Literals:
    def __init__(self, source: Source, foreign_constants: Mapping[str, tuple[Value, ...]] = {}) -> None:
        self.source = source
        self.constants = dict(foreign_constants)
        """Each name that stands for literals, such as `LIMIT = 5`. It counts as its values wherever it is used."""
        for node in source.find(_ASSIGNMENT):
            if len(sides := parts(node)) > 1:
                name = _CONSTANT_NAME.fullmatch(source.text(field(node, "name", "left", "declarator") or sides[-2]))
                if name and (value := self.read(sides[-1])).is_constant:
                    self.constants[name[1]] = value.values

    def read(self, *nodes: "Node") -> Expression:
        if sum(node.descendant_count for node in nodes) > LARGEST_EXPRESSION:
            return Expression((), [], is_constant=False)
        values: list[Value] = []
        words = []
        pending = list(reversed(nodes))
        while pending:
            node = pending.pop()
            if found := self._literal(node) or self._constant(node):
                values += found
            elif is_a(node, _INDEXING) and re.search(r"""\[-?(\d+|["'][^"']*["'])\]$""", self.source.text(node)):
                words.append("index")  # The 0 of `row[0]` is no value that the code compares or returns.
                pending += parts(node)[:1]
            elif is_a(node, syntax.COMMENT):
                continue
            elif node.child_count:
                pending += reversed(node.children)
            else:
                words.append(self.source.text(node))
        wrappers = self.source.syntax.wrappers.split()
        is_constant = bool(values) and all(word in wrappers or _PUNCTUATION.fullmatch(word) for word in words)
        return Expression(tuple(values), words, is_constant)

    def _literal(self, node: "Node") -> list[Value]:
        if is_a(node, syntax.NUMBER):
            number = re.fullmatch(rf"-?({_DECIMAL})([iuf]\d+|[nLf])?", self.source.text(node).replace("_", ""))
            return [float(number[1])] if number else []
        if not syntax.is_plain_string(node):
            return []
        string = re.fullmatch(r"""[\w@]*#*["'`]+(.*?)["'`]*#*""", self.source.text(node)[:5000])
        return _string_values(string[1]) if string else []

    def _constant(self, node: "Node") -> tuple[Value, ...]:
        is_short = node.end_byte - node.start_byte < 100
        name = _CONSTANT_NAME.fullmatch(self.source.text(node)) if self.constants and is_short else None
        return self.constants.get(name[1], ()) if name else ()

    def by_line(self) -> dict[int, list[Value]]:
        found: dict[int, list[Value]] = defaultdict(list)
        indexes = {index for node in self.source.find(_INDEXING) for index in parts(node)[1:]}
        for node in self.source.find(f"{syntax.STRING}|{syntax.NUMBER}"):
            if node not in indexes:
                found[syntax.lines(node)[0]] += self._literal(node)
        return found

    def test_cases(self) -> Iterator[list[Value]]:
        """Yield the values that belong together: those of each line, and those of each short function or table row."""
        yield from self.by_line().values()
        for node in self.source.find(f"{syntax.FUNCTION}|decorator|{_COLLECTION}"):
            if 1 < len(syntax.lines(node)) <= LONGEST_TEST:
                yield list(self.read(field(node, "body") or node).values)


def in_text(text: str) -> list[Value]:
    """Return the quoted strings and the numbers in a line of data or in a failure's message."""
    values: list[Value] = []
    for _, string, number in re.findall(rf"""(["'`])(.*?)\1|(?<![\w.])({_DECIMAL})(?!\w)""", text):
        values += [float(number)] if number else _string_values(string)
    return values


def _string_values(string: str) -> list[Value]:
    """A string that spells out a list, such as "[[250,3]]", counts as its numbers."""
    numbers = re.findall(_DECIMAL, string) if re.match(r"\W*[(\[{]", string) else []
    return [*map(float, numbers)] if len(numbers) > 1 else [string]
