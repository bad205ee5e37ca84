"""Reads the literal values in source and tests from their syntax trees."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from operator import add, mul, sub
from typing import Any, NamedTuple

from tree_sitter import Node

from dietrich_adapters.ecosystems.code import syntax
from dietrich_adapters.ecosystems.code.syntax import Source, field, is_a, parts

Value = float | str
LARGEST_EXPRESSION = 2000
"""In nodes. A larger one is not read, so that deeply nested code does not take quadratic time."""
LONGEST_TEST = 14
"""In lines. The values of a longer test are not taken to belong together."""
_DECIMAL = r"\d+(?:\.\d+)?"
_INDEXING = r"subscript(_expression)?|index_expression|array_access|element_(access_expression|reference)"
_TYPE = r"\w+_type|type_(identifier|arguments)"
_LABEL = r"hash_key_symbol|(property|field)_identifier"
_ASSIGNMENT = (
    r"assignment\w*|(let|short_var|property)_declaration|\w+_declarator|(const|var)_spec|(const|static)_item"
    r"|const_element"
)
_COLLECTION = r"tuple\w*|list|array\w*|object|dictionary|hash|literal_value|argument_list|(value_)?arguments"
_TABLE = rf"{_COLLECTION}|set|string_array|new_expression|expression_list|macro_invocation"
_TITLE = re.compile(rb"((?<![\w.])(it|test|describe|context)|\bt\.(test|Run))[( ]$")
_CONSTANT_NAME = re.compile(r"(?:\w+(?:\.|::))?@*([^\W\d]\w*)")
_PUNCTUATION = re.compile(
    r"[,()\[\]{}.:;!&-]*|=>|%w[(\[]"
    r"|None|null|nil|[tT]rue|[fF]alse|new|Map|Set|frozenset|iter|Object|freeze"
)
_ARITHMETIC: dict[str, Callable[[Any, Any], Value]] = {"+": add, "-": sub, "*": mul}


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
        assignments = [
            (target[1], sides[-1])
            for node in source.find(_ASSIGNMENT)
            if len(sides := parts(node)) > 1
            if (target := _CONSTANT_NAME.fullmatch(source.text(field(node, "name", "left", "pattern") or sides[-2])))
        ]
        counts = Counter(name for name, _ in assignments)
        for name, node in assignments:
            is_a_table = counts[name] == 1 and is_a(node, _TABLE)
            if (is_a_table or not name[0].islower()) and (value := self.read(node)).is_constant:
                self.constants[name] = value.values

    def read(self, *nodes: "Node") -> Expression:
        if sum(node.descendant_count for node in nodes) > LARGEST_EXPRESSION:
            return Expression((), [], is_constant=False)
        values: list[Value] = []
        words = []
        pending = list(reversed(nodes))
        while pending:
            node = pending.pop()
            if found := self._literal(node) or self._constant(node) or self._folded(node):
                values += found
            elif is_a(node, _INDEXING) and re.search(r"""\[-?(\d+|["'][^"']*["'])\]$""", self.source.text(node)):
                words.append("index")  # The 0 of `row[0]` is no value that the code compares or returns.
                pending += parts(node)[:1]
            elif is_a(node, f"{syntax.COMMENT}|{_TYPE}") or _is_label(node):
                continue
            elif node.child_count:
                pending += reversed(node.children)
            else:
                words.append(self.source.text(node))
        wrappers = self.source.syntax.wrappers.split()
        is_constant = bool(values) and all(word in wrappers or _PUNCTUATION.fullmatch(word) for word in words)
        return Expression(tuple(values), words, is_constant)

    def _literal(self, node: "Node") -> list[Value]:
        if is_a(node, "simple_symbol|bare_string"):
            return [self.source.text(node).removeprefix(":")]
        if is_a(node, "regex"):  # A pattern that matches one string only stands for it.
            exact = re.fullmatch(r"/(?:\^|\\A)((?:[\w ,:@-]|\\\W)+)(?:\$|\\z)/\w*", self.source.text(node))
            return [exact[1].replace("\\", "")] if exact else []
        if is_a(node, syntax.NUMBER):
            if re.fullmatch(r"0x[\da-fA-F]{6,}", self.source.text(node)):  # A shorter one is a byte of some format.
                return [self.source.text(node)[2:].lower()]
            number = re.fullmatch(rf"-?({_DECIMAL})([iuf]\d+|[nLf])?", self.source.text(node).replace("_", ""))
            return [float(number[1])] if number else []
        if not syntax.is_plain_string(node):
            return []
        string = re.fullmatch(r"""[\w@]*#*["'`]+(.*?)["'`]*#*""", self.source.text(node)[:5000])
        return _string_values(string[1]) if string else []

    def _folded(self, node: "Node") -> list[Value]:
        """Work out `1990 + 5` or `"a" + "b"`."""
        if node.child_count != 3 or node.children[1].type not in _ARITHMETIC or node.descendant_count > 30:
            return []
        left, operator, right = node.children
        sides = [value for side in (left, right) for value in self._literal(side) or self._folded(side)]
        kinds = [type(value) for value in sides]
        is_sound = kinds == [float, float] or (kinds == [str, str] and operator.type == "+")
        return [_ARITHMETIC[operator.type](*sides)] if is_sound else []

    def _constant(self, node: "Node") -> tuple[Value, ...]:
        is_short = node.end_byte - node.start_byte < 100
        name = _CONSTANT_NAME.fullmatch(self.source.text(node)) if self.constants and is_short else None
        return self.constants.get(name[1], ()) if name else ()

    def by_line(self) -> dict[int, list[Value]]:
        found: dict[int, list[Value]] = defaultdict(list)
        indexes = {index for node in self.source.find(_INDEXING) for index in parts(node)[1:]}
        for node in self.source.find(f"{syntax.STRING}|{syntax.NUMBER}"):
            is_a_title = _TITLE.search(self.source.content[max(node.start_byte - 10, 0) : node.start_byte])
            if node not in indexes and not is_a_title:
                found[syntax.lines(node)[0]] += self._literal(node)
        return found

    def test_cases(self) -> Iterator[list[Value]]:
        """Yield the values that belong together: those of each line, and those of each short function or table row."""
        by_line = self.by_line()
        if self.constants:
            for node in self.source.find(syntax.NAME):
                by_line[syntax.lines(node)[0]] += self.constants.get(self.source.text(node), ())[:LONGEST_TEST]
        yield from by_line.values()
        for node in self.source.find(f"{syntax.FUNCTION}|decorator|{_COLLECTION}"):
            if 1 < len(syntax.lines(node)) <= LONGEST_TEST:
                yield [value for line in syntax.lines(node) for value in by_line.get(line, [])]


def _is_label(node: "Node") -> bool:
    """Tell whether the node names a field in a literal, as `cents` does in `{cents: 5}`."""
    return is_a(node, _LABEL) and is_a(node.parent, "pair|field_initializer")


def in_text(text: str) -> list[Value]:
    """Return the quoted strings and the numbers in a line of data or in a failure's message."""
    values: list[Value] = []
    for _, string, number in re.findall(rf"""(["'`])(.*?)\1|(?<![\w.])({_DECIMAL})(?!\w)""", text):
        values += [float(number)] if number else _string_values(string)
    return values


def _string_values(string: str) -> list[Value]:
    """A string that spells out a list, such as "[[250,3]]", counts as its numbers."""
    numbers = re.findall(_DECIMAL, string) if re.match(r"\W*[(\[{]|\d+(,\d\d?){2,}$", string) else []
    return [*map(float, numbers)] if len(numbers) > 1 else [string]
