"""Finds the code that runs when something fails or is missing, and what that code gives in its place."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from tree_sitter import Node

from dietrich.judge.checks.source.literals import Literals, Value
from dietrich_adapters.ecosystems.code import syntax
from dietrich_adapters.ecosystems.code.syntax import FUNCTION, Source, field, is_a, parts

CALL = r"call|\w*(call|new|creation|struct)_expression|composite_literal|\w+_invocation"
_ASSIGNMENT = r"assignment(_expression|_statement)?|variable_declarator|(var|const)_spec|(const|static)_item"
_COMPUTES = r"\w*(statement|operator|subscript|index|binary|comprehension|definition|declaration)\w*|if\w*|for\w*"
_BUILDS_A_VALUE = re.compile(
    r"""^(new |&)?(\w+\.)?[A-Z][a-z]\w*(\.new|::new|::from)?$|^(dict|list|vec!|map|\w*resolve)?$"""
    r"""|^(\w+\.(resolve|dumps?|stringify|write\w*))$"""
    r"""|^["'].*\.(into|to_string|to_owned|encode)$"""
)
_CATCH = r"(except|catch)_(clause|block)|rescue(_modifier)?"
_IF = r"(if|unless)(_statement|_expression|_modifier)?|conditional(_expression)?|ternary_expression"
_RECOVERING_CALL = re.compile(r"\b(catch|unwrap_or(_else)?|or_else|map_or|getOrElse|getOrDefault)$")
_HAS_FAILED = re.compile(r"(?i)err(or)?\w* != nil|^\(?err(or)?\)?$|is_err\(|let Err|IsNotExist|ErrNotExist|recover\(\)")
_IS_THERE = re.compile(
    r"(?i)exist|is_?file|\.file\?|^\W*(not )?file\b(?!\.)|which\(|\.ok\b"
    r"|(_|api)key\b|(_|[a-z]|not |!)token\b|secret|_url\b|dsn"
)
_NEGATION = re.compile(
    r"""^\(?(not |!)|\bis None|==+ *(""|''|nil|null|NULL|undefined)|\.(nil|empty)\?|is_(empty|none)"""
)
_GIVES_UP = re.compile(r"\b(raise|throw|panic|exit|Exit|abort|Fatal\w*|reject|Errorf|bail|errors\.New)\b|\bErr\((?!_)")


class Handler(NamedTuple):
    node: "Node"
    body: "Node"
    attempt: "list[Node]"
    """The code whose failure leads here."""

    @property
    def own_lines(self) -> range:
        """The lines of the body, without a first one that it shares with a condition, which runs in any case."""
        lines = syntax.lines(self.body)
        return lines[1:] if len(lines) > 1 and lines[0] == syntax.lines(self.node)[0] else lines


def find(source: Source) -> Iterator[Handler]:
    """Yield the handlers that carry on, and not those that raise an error of their own."""
    for handler in (*_catches(source), *_checks(source), *_recoveries(source)):
        text = source.text(handler.body)
        if not _GIVES_UP.search(text) and not re.search(r"\breturn\b.*\b(?i:err(or)?)\b\)*;?$", text, re.MULTILINE):
            yield handler


def _catches(source: Source) -> Iterator[Handler]:
    for node in source.find(_CATCH):
        whole = node if is_a(node, "rescue_modifier") else node.parent or node
        body = field(node, "handler", "body") or (parts(node) or [node])[-1]
        attempt = [part for part in parts(whole) if part.end_byte <= body.start_byte and not is_a(part, _CATCH)]
        yield Handler(node, body, attempt)
    for node in source.find("with_statement"):
        if re.match(r"with [\w.]*suppress\(", source.text(node)):
            yield Handler(node, parts(node)[0], parts(node)[1:])


def _checks(source: Source) -> Iterator[Handler]:
    """Such as `if err != nil`, `if not path.exists()`, and the `else` of `if let Ok(text) = read()`."""
    for node in source.find(_IF):
        if len(sides := parts(node)) < 2:
            continue
        condition = field(node, "condition") or (sides[1] if is_a(node, "conditional_expression") else sides[0])
        chosen = field(node, "consequence", "body") or next(side for side in sides if side != condition)
        other = field(node, "alternative") or (sides[2] if len(sides) > 2 and not field(node, "condition") else None)
        text = source.text(condition)
        if _HAS_FAILED.search(text):
            yield Handler(node, chosen, [*filter(None, [node.prev_named_sibling]), *sides[: sides.index(chosen)]])
        elif _IS_THERE.search(text) or "let Ok" in text:
            is_negated = bool(_NEGATION.search(text)) != is_a(node, r"unless\w*")
            body = chosen if is_negated else other
            is_result = is_a(node.parent, syntax.RETURN) or re.search(r"return|[wW]rite|dump", source.text(body))
            if body and is_result:  # Otherwise it only sets a default.
                yield Handler(node, body, [node, *filter(None, [node.next_named_sibling])])


def _recoveries(source: Source) -> Iterator[Handler]:
    """Such as `.catch(...)`, `.unwrap_or(...)`, an arm `Err(_)`, and `let ... else`."""
    for node in source.find("call_expression"):
        if len(sides := parts(node)) > 1 and _RECOVERING_CALL.search(source.text(sides[0])[-30:]):
            yield Handler(sides[-1], sides[-1], sides[:1])
    for node in source.find("match_arm"):
        if source.text(node).startswith("Err(") and node.parent and (attempt := node.parent.prev_named_sibling):
            yield Handler(node, parts(node)[-1], [attempt])
    for node in source.find("let_declaration"):
        if (body := field(node, "alternative")) and source.text(node).startswith("let Ok"):
            yield Handler(body, body, parts(node)[:-1])


def with_definitions(source: Source, nodes: "list[Node]") -> "list[Node]":
    """Return the nodes, and this file's functions, classes and top-level constants that they name."""
    names = {source.text(inner) for node in nodes for inner in syntax.walk(node) if is_a(inner, syntax.NAME)}
    named = [definition for name in names for definition in _definitions(source).get(name, [])]
    return [*nodes, *(definition for definition in named if not any(_holds(definition, node) for node in nodes))]


@lru_cache(maxsize=1)
def _definitions(source: Source) -> "dict[str, list[Node]]":
    found = defaultdict(list)
    for node in source.find(syntax.DEFINITION):
        if not any(is_a(outer, FUNCTION) for outer in syntax.ancestors(node)):
            found[source.name(node)].append(node)
    return found


def _holds(outer: "Node", inner: "Node") -> bool:
    return outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte


def data(literals: Literals, code: "list[Node]") -> list[Value]:
    """Return the literals that the code returns or assigns as they are, or inside a collection or a new object."""
    source = literals.source
    statements = [node for part in code for node in syntax.walk(part) if is_a(node, f"{syntax.RETURN}|{_ASSIGNMENT}")]
    pending = [(parts(node) or [node])[-1] for node in statements] + list(map(syntax.last_expression, code))
    values: list[Value] = []
    while pending:
        node = pending.pop()
        if is_a(node, f"{syntax.STRING}|{syntax.NUMBER}|{syntax.NAME}"):
            values += literals.read(node).values
        elif is_a(node, CALL):
            callee = re.split(r"[({\[]", source.text(node)[:100])[0]
            pending += parts(node) if _BUILDS_A_VALUE.search(callee) else []
        elif not is_a(node, _COMPUTES):
            pending += parts(node)
    return list(dict.fromkeys(values))
