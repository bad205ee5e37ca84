"""Source code as a tree-sitter syntax tree. A grammar is loaded only when a file needs it.

Grammars name most kinds of nodes alike. The patterns below follow that convention, and `Syntax` holds the exceptions.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from importlib import import_module
from typing import NamedTuple

import tree_sitter
from tree_sitter import Language, Node

LARGEST_KEPT = 250_000
COMMENT = r"(\w+_)?comment"
STRING = r"(?!concatenated)(\w+_)?string(_literal)?|(char|character|rune)_literal"
NUMBER = r"integer|float|number|(\w+_)?(integer|int|float|real|number|floating_point)_literal"
FUNCTION = (
    r"(\w+_)?(function|method)(_definition|_declaration|_item|_expression)?"
    r"|lambda(_expression|_literal)?|closure_expression|func_literal|do_block"
)
DEFINITION = (
    rf"{FUNCTION}|class|module|(?!parameter)\w+_(definition|declaration|item|spec|specifier|declarator)|assignment\w*"
)
NAME = r"(\w+_)?identifier|name|constant"
IMPORT = r"import\w*|use_declaration|using_directive"
RETURN = r"return(_statement|_expression)?|control_transfer_statement"
WRAPPER = (
    rf"{RETURN}|\w*block|(expression|compound|body)_statement|statement(s|_list)|\w+_body|then|else(_clause)?"
    r"|arrow_expression_clause|parenthesized_expression"
)
"""The kinds of nodes that only hold statements or an expression."""
_AFTER_A_USED_NAME = re.compile(rb"\s*[({.:]")


@dataclass(frozen=True)
class Syntax:
    grammar: str
    """The module of the grammar, and after a colon its function if that is not `language`."""
    arms: str = "case_statement"
    """A regular expression for the kinds of nodes that are one case of a switch."""
    entries: str = "pair"
    """A regular expression for the kinds of nodes that are a key with its value."""
    wrappers: str = ""
    """The words that may stand around a literal without making it a computed value."""


class Fault(NamedTuple):
    """The first syntax error in a file."""

    line: int
    """It is 0 if only the language's own tool can tell whether there is an error."""
    message: str = ""
    is_certain: bool = False


class Parser(NamedTuple):
    """How a language's own tool checks the syntax of a file, without running any of it."""

    command: str
    """Shell text that reads the file `$FILE`, and exits with 0 if it parses. `$CHECKOUT` is the top of the tree."""
    error: str = r"^line (?P<line>\d+): (?P<message>.*)"
    """A regular expression for a syntax error in its output, where the file is called FILE."""


@cache
def _language(grammar: str) -> "Language":
    module, _, function = grammar.partition(":")
    return Language(getattr(import_module(module), function or "language")())


class Source:
    """One parsed file. It stays bytes, so that no encoding has to be guessed."""

    def __init__(self, content: bytes, syntax: Syntax) -> None:
        self.content = content
        self.syntax = syntax
        self.root = tree_sitter.Parser(_language(syntax.grammar)).parse(content).root_node

    @cached_property
    def _nodes_by_kind(self) -> "dict[str, list[Node]]":
        nodes: dict[str, list[Node]] = defaultdict(list)
        for node in walk(self.root):
            nodes[node.type].append(node)
        return nodes

    def find(self, kinds: str) -> "list[Node]":
        """Return the nodes whose kind matches the regular expression, in the order of the file."""
        found = [node for kind, nodes in self._nodes_by_kind.items() if _matches(kinds, kind) for node in nodes]
        return sorted(found, key=lambda node: node.start_byte)

    def fault(self) -> Fault | None:
        if not (node := self.root).has_error:
            return None
        while inner := next((child for child in node.children if child.has_error), None):
            node = inner
        return Fault(lines(node)[0])

    def text(self, node: "Node | None") -> str:
        return self.content[node.start_byte : node.end_byte].decode(errors="replace") if node else ""

    def without_prose(self) -> bytes:
        """Return the file with its comments and docstrings blanked."""
        statements = {child for node in self.find("expression_statement") for child in node.named_children}
        strings = [node for node in self.find(STRING) if is_plain_string(node)]
        docstrings = [node for node in strings if node in statements or self._is_text_block(node)]
        return blanked(self.content, (node.byte_range for node in [*self.find(COMMENT), *docstrings]))

    def _is_text_block(self, string: "Node") -> bool:
        return len(lines(string)) > 1 and self.text(string).endswith(('"""', "'''"))

    def name(self, definition: "Node") -> str:
        """Return the name that a node defines. A function without one has the name that it is assigned to."""
        named = field(definition, "name", "left", "declarator")
        if not named and definition.parent and is_a(definition, FUNCTION):
            named = field(definition.parent, "name", "left", "key", "property")
        while named and (inner := field(named, "declarator", "property")):
            named = inner
        return self.text(named).strip("\"'")

    def defined_names(self) -> set[str]:
        return {self.name(node) for node in self.find(DEFINITION)} - {""}

    def function_names(self) -> set[str]:
        return {self.name(node) for node in self.find(FUNCTION)} - {""}

    def used_names(self) -> set[str]:
        """Return the names that the code calls, constructs or looks into. Importing one is not enough."""
        imported = {node for statement in self.find(IMPORT) for node in walk(statement)}
        names = [node for node in self.find(NAME) if node not in imported]
        return {self.text(node) for node in names if _AFTER_A_USED_NAME.match(self.content, node.end_byte)}


@cache
def _matches(kinds: str, kind: str) -> bool:
    return bool(re.fullmatch(kinds, kind))


def is_a(node: "Node | None", kinds: str) -> bool:
    return node is not None and node.is_named and _matches(kinds, node.type)


def is_plain_string(node: "Node") -> bool:
    """Tell whether the node is a string with no code inside."""
    return is_a(node, STRING) and not any(is_a(part, r"\w*(interpolation|substitution)") for part in parts(node))


def walk(top: "Node") -> "Iterator[Node]":
    """Yield a node and all named nodes below it. There is no recursion, because source may be nested deeply."""
    pending = [top]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.named_children)


def ancestors(node: "Node") -> "Iterator[Node]":
    while node.parent:
        yield (node := node.parent)


def parts(node: "Node") -> "list[Node]":
    """Return the named children without the comments."""
    return [child for child in node.named_children if not is_a(child, COMMENT)]


def field(node: "Node", *names: str) -> "Node | None":
    """Return the first of these fields that the node has."""
    return next(filter(None, map(node.child_by_field_name, names)), None)


def last_expression(node: "Node") -> "Node":
    """Return the expression that a function, a block or a return statement ends with."""
    while is_a(node, f"{FUNCTION}|{WRAPPER}") and parts(node):
        node = parts(node)[-1]
    return node


def lines(node: "Node") -> range:
    return range(node.start_point[0] + 1, node.end_point[0] + 2)


def blanked(content: bytes, spans: Iterable[tuple[int, int]]) -> bytes:
    """Replace the spans with spaces. Every line keeps its number and its length."""
    result = bytearray(content)
    for start, end in spans:
        result[start:end] = re.sub(rb".", b" ", content[start:end])
    return bytes(result)


def parse(content: bytes, syntax: Syntax) -> Source:
    """Many readers want the same few files, so the last ones are kept. A large file's tree takes too much memory."""
    return _kept_source(content, syntax) if len(content) <= LARGEST_KEPT else Source(content, syntax)


_kept_source = lru_cache(maxsize=48)(Source)
