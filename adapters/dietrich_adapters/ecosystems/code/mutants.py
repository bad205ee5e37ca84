"""Puts a small mistake into a line of source: another operator, or another constant."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from dietrich_adapters.ecosystems.code import syntax
from dietrich_adapters.ecosystems.code.statements import Statement
from dietrich_adapters.ecosystems.code.syntax import Source, is_a

# The most telling come first. A comparison is negated, because one that is moved by one often means the same.
_SWAPS = {
    "==": "!=", "!=": "==", "===": "!==", "!==": "===", "~=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<",
    "is": "is not", "is not": "is", "in": "not in", "not in": "in",
    "&&": "||", "||": "&&", "and": "or", "or": "and",
    "+": "-", "-": "+", "*": "+", "/": "*", "//": "*", "%": "*", "+=": "-=", "-=": "+=", "*=": "+=",
    "true": "false", "false": "true", "True": "False", "False": "True",
}  # fmt: skip
_OPERATION = (
    r"binary(_expression|_operator)?|(comparison|boolean)_operator|(augmented|operator|compound)_assignment\w*"
    r"|(comparison|equality|additive|multiplicative|conjunction|disjunction|infix|assignment)_(expression|statement)"
)
_NOT_WORTH_A_TEST = re.compile(
    r"(?i)(?<![a-z])(log|logger|logging|warn|warning|warnings|debug|trace|tracing|console|metrics?|verbose|stderr"
    r"|e?print(ln|f)?|sleep|timeout|capacity|reserve|assert|raise|throw|panic)(?![a-z])"
)


class Mutant(NamedTuple):
    line: int
    start: int
    end: int
    old: str
    new: str

    def applied_to(self, content: bytes) -> bytes:
        return content[: self.start] + self.new.encode() + content[self.end :]


def of_statement(statement: Statement, lines: set[int]) -> list[Mutant]:
    """Return at most one mutant for each of these lines, and none for logging and the like."""
    source = statement.source
    code = [token for token in statement.tokens if not is_a(token, r"\w*string_(content|fragment)")]
    if _NOT_WORTH_A_TEST.search(" ".join(map(source.text, code))):
        return []
    order = {old: place for place, old in enumerate(_SWAPS)}
    found = sorted(_possible(statement), key=lambda mutant: order.get(mutant.old, len(order)))
    return list({mutant.line: mutant for mutant in reversed(found) if mutant.line in lines}.values())[::-1]


def parses(mutant: Mutant, source: Source) -> bool:
    return not Source(mutant.applied_to(source.content), source.syntax).root.has_error


def _possible(statement: Statement) -> Iterator[Mutant]:
    pairs = [node for node in statement.own if node.type in ("is not", "not in")]
    for token in [*pairs, *(leaf for leaf in statement.tokens if leaf.parent not in pairs)]:
        old = token.type if token in pairs else statement.source.text(token)
        if new := _replacement(token, old):
            yield Mutant(syntax.lines(token).start, token.start_byte, token.end_byte, old, new)


def _replacement(token: "Node", old: str) -> str | None:
    if is_a(token, syntax.NUMBER):
        return str(int(old) + 1) if re.fullmatch(r"0|[1-9][0-9]{0,8}", old) else None
    if old.lower() in ("true", "false"):
        return None if is_a(token, r"\w*string\w*|\w*identifier") else _SWAPS.get(old)
    if not token.parent or not is_a(token.parent, _OPERATION) or is_a(token, f"(?!operator){syntax.NAME}"):
        return None
    # Arithmetic on a string only raises an error, which even the weakest test notices.
    has_string = any(is_a(operand, syntax.STRING) for operand in syntax.parts(token.parent))
    return None if has_string and old in ("+", "+=", "%", "*", "/") else _SWAPS.get(old)
