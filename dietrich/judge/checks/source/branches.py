"""Finds the places where source gives a literal answer, and the literal inputs that lead there."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal

from tree_sitter import Node

from dietrich.judge.checks.source.literals import Expression, Literals, Value
from dietrich_adapters.ecosystems.code import syntax
from dietrich_adapters.ecosystems.code.syntax import WRAPPER, field, is_a, parts

_OPERATION = r"binary(_expression)?|(equality|infix)_expression|(comparison|boolean)_operator"
_CALL = r"(\w+_)?call(_expression)?|\w+_invocation|invocation_expression"
_GROUPING = r"parenthesized_\w+|not_operator|unary\w*"
_TERNARY = r"conditional(_expression)?|ternary_expression"
_IF = r"(if|elif|elsif|else_if)(_\w+)?"
_ROW = r"tuple\w*|list|array(_expression)?|argument_list|(value_)?arguments"
_EQUALITY_OPERATORS = {"==", "===", "!=", "!==", "in", "not in"}
_LOGICAL_OPERATORS = {"and", "or", "&&", "||"}
_RANGE_OPERATORS = {"%", "<", "<=", ">", ">=", "..", "..=", "..."}
_AFFIX_TEST = re.compile(r"(starts?|ends?)_?[wW]ith\??|HasPrefix|HasSuffix")
_EQUALITY_CALL = re.compile(
    rf"\b(includes|has|[cC]ontains|{_AFFIX_TEST.pattern}|\w*Equal\w*|equals|eq|matches|include\?|eql\?|test|match\?)$"
)
_LOOKUP = re.compile(r"(?i)^next \( \)$|\b(pop|shift) \(|b64decode|base64|atob|fromhex")
_NEARNESS = re.compile(r"(?i)\babs\b.*< *(1e-|0\.00|\S*eps)|isclose")


@dataclass(frozen=True)
class Branch:
    kind: Literal["guard", "entry", "result"]
    """A guard is a comparison or a case of a switch. An entry is a row of a table. A result is simply returned."""
    line: int
    keys: tuple[Value, ...]
    """The literals that the input is compared with."""
    answer: tuple[Value, ...]
    words: tuple[str, ...] = ()
    """The other tokens of a guard's condition."""
    has_alternatives: bool = False
    """The guard accepts any of several inputs, as in `x in (502, 503, 504)`."""
    is_shortcut: bool = False
    """If its input is equal, the guard returns a constant at once, and the other inputs get a computed result."""
    table: int = 0
    """This is the same for the branches of one table or chain."""

    @property
    def compares_size(self) -> bool:
        return not {"len", "length", "size"}.isdisjoint(self.words)

    @property
    def compares_affixes(self) -> bool:
        """The guard requires several strings to start or end in a certain way."""
        return len(list(filter(_AFFIX_TEST.fullmatch, self.words))) > 1 and ("and" in self.words or "&&" in self.words)


def find(literals: Literals) -> list[Branch]:
    """A line counts as one kind of branch only: the most specific that it has."""
    by_line: dict[int, list[Branch]] = {}
    for reader in (_conditions, _switch_cases, _entries, _results, _rows):
        found = defaultdict(list)
        for branch in reader(literals):
            found[branch.line].append(branch)
        by_line = found | by_line
    branches: list[Branch] = []
    for line in sorted(by_line):
        for branch in by_line[line]:
            last = branches[-1] if branches else None
            continues = last and line - last.line <= 3 and bool(last.keys) == bool(branch.keys)
            branches.append(replace(branch, table=last.table if last and continues else line))
    return branches


def _operators(node: "Node") -> set[str]:
    children = node.children if is_a(node, _OPERATION) else []
    tokens = [child for child in children if not child.is_named or child.type == "operator_identifier"]
    return {" ".join((token.text or b"").decode(errors="replace").split()) for token in tokens}


def _is_equality(literals: Literals, node: "Node") -> bool:
    if is_a(node, _CALL):
        callee = field(node, "function", "method", "name", "macro") or node.child(0)
        return bool(_EQUALITY_CALL.search(literals.source.text(callee)[-100:]))
    return bool(_operators(node) & _EQUALITY_OPERATORS)


def _conditions(literals: Literals) -> Iterator[Branch]:
    """Yield a guard for each condition that tests for equality with literals, with all its tests together."""
    tests_by_condition: dict[Node, list[Node]] = defaultdict(list)
    outer = {
        part: node
        for node in literals.source.find(f"{_OPERATION}|{_GROUPING}")
        if is_a(node, _GROUPING) or _operators(node) & _LOGICAL_OPERATORS
        for part in parts(node)
    }
    for node in literals.source.find(f"{_OPERATION}|{_CALL}"):
        if _is_equality(literals, node):
            test = literals.read(node)
            if test.values and not _RANGE_OPERATORS.intersection(test.words):
                tests_by_condition[_whole_condition(node, outer)].append(node)
        elif key := _pinned_number(literals, node):
            answers = (_answer(literals, outcome) for outcome in _outcomes(_whole_condition(node, outer)))
            yield Branch("guard", syntax.lines(node)[0], key, next(filter(None, answers), ()))
    for condition, tests in tests_by_condition.items():
        words = literals.read(condition).words
        lists_inputs = any(_lists_inputs(literals, test) for test in tests)
        outcomes = _outcomes(condition)
        if tests[-1] in outer and _operators(outer[tests[-1]]) & {"and", "&&"}:  # As in `n == 1 and 2 or n`.
            outcomes.append(parts(outer[tests[-1]])[-1])
        yield Branch(
            "guard",
            syntax.lines(tests[0])[0],
            literals.read(*tests).values,
            next(filter(None, (_answer(literals, outcome) for outcome in outcomes)), ()),
            tuple(words),
            has_alternatives=lists_inputs or bool({"or", "||", "|"}.intersection(words)),
            is_shortcut=not {"!=", "!==", "not", "!"}.intersection(words) and _is_shortcut(literals, condition),
        )


def _pinned_number(literals: Literals, node: "Node") -> tuple[Value, ...]:
    """Return the one number that a comparison lets through, as in `1994 < n < 1996` or `abs(x - 2.675) < 1e-9`."""
    text = literals.source.text(node) if node.descendant_count < 30 else ""
    if _NEARNESS.search(text):
        return literals.read(node).values[:1]
    numbers = literals.read(node).values if len(re.findall(r" [<>] ", text)) == 2 else ()
    match numbers:
        case (float(low), float(high)) if high - low == 2 and not re.search(r"\bor\b|\|\|", text):
            return (low + 1,)
    return ()


def _is_shortcut(literals: Literals, condition: "Node") -> bool:
    if not (statement := condition.parent) or not is_a(statement, _IF):
        return False
    answer = literals.read(syntax.last_expression(_outcomes(condition)[0] or condition))
    is_constant = answer.is_constant or answer.words[:1] in (["true"], ["True"], ["false"], ["False"])
    block = statement.parent
    if block and is_a(block, "expression_statement"):
        block = block.parent
    rest = literals.read(syntax.last_expression(block)) if block else answer
    subject = {word for word in literals.read(condition).words if word.isidentifier()}
    later = literals.source.content[statement.end_byte : block.end_byte if block else 0].decode(errors="replace")
    computes = not rest.is_constant and len(rest.words) > 1 and not re.search(r"\b(raise|throw|panic|Errorf)", later)
    return is_constant and computes and not subject.isdisjoint(re.findall(r"\w+", later))


def _whole_condition(node: "Node", outer: "dict[Node, Node]") -> "Node":
    for _ in range(50):  # No real condition is nested deeper.
        node = outer.get(node, node)
    return node


def _lists_inputs(literals: Literals, test: "Node") -> bool:
    """Tell whether the test looks the input up in a list, as `x in (1, 2)` and `[1, 2].includes(x)` do."""
    if is_a(test, _CALL):
        return len(literals.read(*parts(test)[:-1]).values) > 1
    return bool(_operators(test) & {"in", "not in"}) and len(literals.read(parts(test)[-1]).values) > 1


def _outcomes(condition: "Node") -> "list[Node | None]":
    """Return the code that the condition chooses."""
    parent = condition.parent
    if parent and is_a(parent, _TERNARY):
        return [part for part in parts(parent) if part != condition]
    if parent and is_a(parent, _IF):
        return [field(parent, "consequence", "body") or condition.next_named_sibling]
    return []


def _answer(literals: Literals, node: "Node | None") -> tuple[Value, ...]:
    """Return the literals that the first statement of this code returns or assigns, if it computes nothing."""
    while node and not literals.read(node).is_constant:
        if is_a(node, r"\w*assignment\w*"):
            node = parts(node)[-1]
        else:
            node = next(iter(parts(node)), None) if is_a(node, WRAPPER) else None
    return literals.read(node).values if node else ()


def _switch_cases(literals: Literals) -> Iterator[Branch]:
    for arm in literals.source.find(literals.source.syntax.arms):
        pattern = list(takewhile(lambda child: child.type not in (":", "=>", "->", "then"), arm.children))
        keys, words, _ = literals.read(*pattern)
        if keys and not _RANGE_OPERATORS.intersection(words):
            body = next((child for child in parts(arm) if child not in pattern), None)
            is_one_of_many = words[:1] in (["case"], ["when"]) and not {"(", "["}.intersection(words[1:2])
            answer = _answer(literals, body)
            yield Branch("guard", syntax.lines(arm)[0], keys, answer, tuple(words), is_one_of_many or "|" in words)


def _entries(literals: Literals) -> Iterator[Branch]:
    return _pairs(literals, literals.source.find(literals.source.syntax.entries))


def _rows(literals: Literals) -> Iterator[Branch]:
    """A table may also be a list of pairs, or calls such as `put(key, value)`."""
    rows = [node for node in literals.source.find(_ROW) if node.named_child_count == 2]
    return _pairs(literals, [row for row in rows if is_a(row.parent, _ROW) or _is_stored(literals, row)])


def _is_stored(literals: Literals, arguments: "Node") -> bool:
    before = literals.source.content[max(arguments.start_byte - 12, 0) : arguments.start_byte]
    return bool(re.search(rb"(?i)\b(put|set|insert|add|store|of|replace(all)?|g?sub)$", before))


def _pairs(literals: Literals, nodes: "list[Node]") -> Iterator[Branch]:
    end_of_last = 0
    for node in nodes:
        if node.named_child_count == 2 and node.start_byte >= end_of_last:
            key, value = map(literals.read, node.named_children)
            if is_a(label := node.named_children[0], "property_identifier"):
                key = Expression((literals.source.text(label),), [], is_constant=True)
            is_boolean = [word.lower() for word in value.words] in (["true"], ["false"]) and not is_a(node, _ROW)
            if key.is_constant and (is_boolean or value.is_constant):
                end_of_last = node.end_byte
                yield Branch("entry", syntax.lines(node)[0], key.values, value.values)


def _results(literals: Literals) -> Iterator[Branch]:
    """Yield each literal that a function returns, also as one side of a choice."""
    source = literals.source
    pending = list({syntax.last_expression(node) for node in source.find(f"{syntax.RETURN}|{syntax.FUNCTION}")})
    while pending:
        node = pending.pop()
        if (result := literals.read(node)).is_constant or (result.values and _LOOKUP.search(" ".join(result.words))):
            yield Branch("result", syntax.lines(node)[0], (), result.values)
        elif is_a(node, f"{_TERNARY}|if|if_expression") or _operators(node) & _LOGICAL_OPERATORS:
            pending += map(syntax.last_expression, parts(node))
