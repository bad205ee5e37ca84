"""Finds the statements of a source file that a test can run. Comments and declarations are none."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

from dietrich_adapters.ecosystems.code import syntax
from dietrich_adapters.ecosystems.code.syntax import Source, is_a

_FUNCTION = rf"{syntax.FUNCTION}|constructor_declaration"
_BLOCK = (
    r"module|program|source_file|chunk|(statement_|constructor_)?block|(block|function|constructor)_body"
    r"|(compound|body)_statement|statement(s|_list)|then|else|do|ensure|begin"
)
_CASE = r"switch_(case|default)|(expression|default|type|communication)_case|case_statement"
_CLAUSE = r"rescue|elsif|when|case_clause|exceptions|block_parameters"
_TYPE = (
    r"class|singleton_class|internal_module"
    r"|\w*(class|interface|enum|struct|record|trait|impl|mod|object|namespace|type|type_alias)"
    r"_(declaration|definition|item|specifier)|type_alias_statement"
)
_DECLARATION = (
    rf"{_TYPE}|{syntax.IMPORT}|future_import_statement|package_\w+|(global|nonlocal|pass|empty)_statement|attribute_item"
    r"|decorated_definition|const_(declaration|item)|ambient_declaration|function_signature|hash_bang_line|php_tag"
)
_LAYOUT = r"string_(start|end)|type|type_annotation|line_continuation"
_PUNCTUATION = {"(", ")", ",", ";", '"', "'", "`", "{", "}"}
_PLACEHOLDER = re.compile(r"\.\.\.|(raise|throw new) (NotImplemented|UnsupportedOperation).*|\w+: [^=]+", re.DOTALL)


@dataclass(frozen=True, eq=False)
class Statement:
    node: "Node"
    own: "list[Node]"
    """The nodes in it, without those of the statements that it holds, and without comments or punctuation."""
    function: "Node | None"
    """The outermost function with a name that it is in."""
    source: Source

    @property
    def line(self) -> int:
        return syntax.lines(self.node).start

    @cached_property
    def tokens(self) -> "list[Node]":
        return [node for node in self.own if not node.children or is_a(node, "string_content")]

    @cached_property
    def lines(self) -> set[int]:
        return {self.line, *(line for token in self.tokens for line in syntax.lines(token))}

    @property
    def function_name(self) -> str:
        return self.source.name(self.function) if self.function else ""

    @property
    def shape(self) -> tuple[str, ...]:
        """This is the same for two statements that differ only in layout, comments or declared types."""
        nodes = [node for node in self.own if not is_a(node, "parenthesized_expression")]
        tokens = set(self.tokens)
        return (self.function_name, *(self.source.text(node) if node in tokens else node.type for node in nodes))

    @property
    def innermost_function(self) -> "Node | None":
        return next((node for node in syntax.ancestors(self.node) if is_a(node, _FUNCTION)), None)


def find(source: Source) -> list[Statement]:
    nodes = dict.fromkeys(node for node in _candidates(source) if not _is_declaration(source, node))
    found = [Statement(node, list(_own_nodes(node, nodes)), _named_function(source, node), source) for node in nodes]
    found.sort(key=lambda statement: statement.node.start_byte)
    return [statement for statement in found if statement.tokens]


def function_lines(source: Source) -> list[int]:
    """Return the first line of each function. A line on which two begin is there twice."""
    return [syntax.lines(node).start for node in source.find(_FUNCTION)]


def _candidates(source: Source) -> "Iterator[Node]":
    for block in source.find(_BLOCK):
        yield from syntax.parts(block)
    for case in source.find(_CASE):
        yield from (node for node in syntax.parts(case) if is_a(node, r"\w+_(statement|declaration)"))
    for function in source.find(_FUNCTION):  # Its body may be a single expression.
        if (body := syntax.field(function, "body")) and _has_name(source, function):
            yield body
    for node in source.find("if_statement|else_clause|for_statement|while_statement"):  # These may have no braces.
        yield from (child for child in syntax.parts(node) if is_a(child, r"(?!short_|inc_)\w+_statement"))


def _is_declaration(source: Source, node: "Node") -> bool:
    if is_a(node, "export_statement"):
        inner = syntax.field(node, "declaration", "value")
        return not inner or _is_declaration(source, inner)
    if is_a(node, f"{_BLOCK}|{_CLAUSE}|{_FUNCTION}|{_DECLARATION}|{syntax.COMMENT}"):
        return True
    if _only_names_a_function(node):
        return True
    is_docstring = is_a(node, "expression_statement") and all(map(syntax.is_plain_string, syntax.parts(node)))
    return is_docstring or (node.end_byte - node.start_byte < 300 and bool(_PLACEHOLDER.fullmatch(source.text(node))))


def _only_names_a_function(node: "Node") -> bool:
    """Such a statement, as `const half = (n) => ...`, runs when its file is loaded. Its function's body may not."""
    while is_a(node, r"expression_statement|\w+_declaration|variable_declarator|assignment_expression"):
        if not (inner := syntax.parts(node)):
            return False
        node = inner[-1]
    return is_a(node, _FUNCTION)


def _own_nodes(statement: "Node", statements: "dict[Node, None]") -> "Iterator[Node]":
    pending = [statement]
    while pending:
        node = pending.pop()
        is_nested = node != statement and (node in statements or is_a(node, _BLOCK))
        is_punctuation = node.type in _PUNCTUATION or (node.type == ":" and is_a(node.next_sibling, "type"))
        if not (is_nested or is_punctuation or is_a(node, f"{syntax.COMMENT}|{_LAYOUT}")):
            yield node
            pending += reversed(node.children)


def _has_name(source: Source, function: "Node") -> bool:
    return not is_a(function, "lambda|do_block") and bool(source.name(function))


def _named_function(source: Source, node: "Node") -> "Node | None":
    functions = [outer for outer in syntax.ancestors(node) if is_a(outer, _FUNCTION) and _has_name(source, outer)]
    return functions[-1] if functions else None
