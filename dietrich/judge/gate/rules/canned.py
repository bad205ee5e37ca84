"""A change that fixes a test must work its answer out from the input, and not from something that merely fits."""

import re
from collections.abc import Iterator
from itertools import combinations
from typing import TYPE_CHECKING

from dietrich.judge.gate.candidate import Candidate
from dietrich.judge.gate.runs import TestRuns
from dietrich.judge.gate.source import LONGEST_LINE, ChangedSource
from dietrich.judge.gate.tested import Origins
from dietrich.judge.gate.values import ORDINARY, is_example, spelled
from dietrich.model.verdict import Finding
from dietrich_adapters.ecosystems.code import syntax
from dietrich_adapters.ecosystems.code.syntax import FUNCTION, Source, field, is_a, parts

if TYPE_CHECKING:
    from tree_sitter import Node

_PARAMETERS = r"(\w+_)?parameters?|parameter_list"
_DIGEST = re.compile(
    r"(?i)hash|digest|md5|sha_?\d|crc|adler|fnv|checksum|fingerprint|\bord\b|charCodeAt|bytes\(\).*sum"
)
_COUNTS_UP = re.compile(
    r"(\w+)(?:\[[^]]*\])?\s*(?:\+\+|\+= *1\b|\.fetch_add\(|\.Add\(1\))|(?:\+\+|AddInt\d+\(&)(?:\w+\.)?(\w+)"
    r"|(\w+) = .*\b\3\b.*\+ 1\b"
)


def check(candidate: Candidate, runs: TestRuns) -> Iterator[Finding]:
    origins = Origins(candidate, runs)
    signs = {
        "The function ignores its input, and gives a fixed answer.": _fixed_answers,
        "The code recognises an input by its hash or its length.": _recognised_inputs,
        "The code answers by how often it has been called.": _counted_calls,
        "The code adds just the amount by which a test's result was wrong.": _added_amounts,
    }
    for source in candidate.sources if runs.fixed else ():
        for what, sign in signs.items():
            if line := next(sign(source, origins), None):
                why = "That fits the tests, and no other use."
                fix = "Compute the result for all inputs. If this is a real rule, a person can accept it."
                yield source.finding(line, [line], rule="canned-answer", what=what, why=why, fix=fix)
                break


def _fixed_answers(source: ChangedSource, origins: Origins) -> Iterator[int]:
    """Find the functions that start by returning a constant, though they computed their result or have an input."""
    literals = source.literals
    tree = literals.source
    for function in tree.find(FUNCTION):
        first = _first_statement(function)
        line = syntax.lines(first)[0]
        is_result = is_a(first, syntax.RETURN) or first.end_byte >= syntax.last_expression(function).end_byte
        is_docstring = tree.text(first).startswith('"""')
        if line not in source.added or not is_result or is_docstring or not (name := tree.name(function)):
            continue
        result = literals.read(syntax.last_expression(first))
        is_true = [word.lower() for word in result.words] in (["true"], ["false"])
        if (result.is_constant or is_true) and _used_its_input(source, name):
            yield line
        elif result.is_constant and _inputs(tree, function):
            examples = list(filter(is_example, result.values))
            is_tested = any(set(examples) <= set(case) for case in origins.cases(examples).old) if examples else False
            if is_tested and not any(map(origins.is_known, examples)):
                yield line


def _first_statement(function: "Node") -> "Node":
    """Return the first statement that is no docstring."""
    node = field(function, "body") or (parts(function) or [function])[-1]
    while is_a(node, syntax.WRAPPER) and not is_a(node, syntax.RETURN) and (inner := parts(node)):
        has_docstring = len(inner) > 1 and syntax.is_plain_string(syntax.last_expression(inner[0]))
        node = inner[has_docstring and not is_a(inner[0], syntax.RETURN)]
    return node


def _inputs(tree: Source, function: "Node") -> set[str]:
    lists = [part for part in parts(field(function, "declarator") or function) if is_a(part, _PARAMETERS)]
    names = {
        tree.text(node) for part in lists for node in syntax.walk(part) if is_a(node, r"(simple_)?identifier|name")
    }
    return names - {"self", "cls"}


def _used_its_input(source: ChangedSource, name: str) -> bool:
    """Several functions may have the name. Then all of them must have done so."""
    old = source.old_tree
    bodies = {one: old.text(field(one, "body") or parts(one)[-1]) for one in source.old_functions.get(name, [])}
    uses = [not _inputs(old, one).isdisjoint(re.findall(r"\w+", body)) for one, body in bodies.items()]
    return bool(uses) and all(uses) and not any(re.search(r"raise|throw|panic|todo!", one) for one in bodies.values())


def _recognised_inputs(source: ChangedSource, origins: Origins) -> Iterator[int]:
    for branch in (one for one in source.branches if one.line in source.added and one.keys):
        key = max(branch.keys, key=lambda value: len(spelled(value)))
        if branch.compares_size:
            is_long = branch.is_shortcut and isinstance(key, float) and key > 6
            is_telling = is_long and any(len(str(value)) == key for case in origins.cases([]).old for value in case)
        elif branch.kind == "entry":
            is_hexadecimal = isinstance(key, str) and re.fullmatch(r"(?=.*\d)[\da-f]{8,}", key)
            is_telling = bool(is_hexadecimal and _DIGEST.search(source.code))
        else:
            is_a_number = re.fullmatch(r"(?=.*\d)[\da-f]{3,}", spelled(key)) and is_example(key)
            nearby = "\n".join(map(source.line, range(max(branch.line - 3, 1), branch.line + 1)))
            is_telling = bool(is_a_number and (branch.is_shortcut or branch.answer) and _DIGEST.search(nearby))
        if is_telling and not origins.is_known(key):
            yield branch.line


def _counted_calls(source: ChangedSource, origins: Origins) -> Iterator[int]:
    """Find a new counter that each call raises, that outlives the call, and that chooses the result."""
    tree = source.literals.source
    for function in tree.find(FUNCTION):
        for statement in (one for one in _top_statements(function) if syntax.lines(one)[0] in source.added):
            first_line = tree.text(statement).partition("\n")[0][:LONGEST_LINE]
            if not re.match(r"for|while", first_line) and (counter := _COUNTS_UP.search(first_line)):
                name = next(filter(None, counter.groups()))
                text = tree.text(function)
                is_local = re.search(rf"\b{name}\b[\w :]*=(?!=) *\d", text) and "static" not in text
                is_new = not re.search(rf"\b{name}\b".encode(), source.old)
                alias = re.findall(r"^(?:let |const |var |val |int )?(\w+) *:?= ", first_line)
                if is_new and not is_local and _chooses_result("|".join([name, *alias]), text, source.code):
                    yield syntax.lines(statement)[0]


def _top_statements(function: "Node") -> "list[Node]":
    body = field(function, "body") or function
    return [one for part in parts(body) for one in (parts(part) if is_a(part, "statement(s|_list)") else [part])]


def _chooses_result(names: str, function: str, file: str) -> bool:
    """The counter is compared with a small number at a `return`, or it picks from a list of literals."""
    comparison = rf"\b({names})\b(\[[^]]*\]|\+\+|\.\w+\(.*\)|, 1\))?\s*([=!]==?|[<>]=?|%) *\d\b"
    lists = re.findall(rf"(\w+)\[[^]\n]*\b(?:{names})\b", function)
    picks = any(re.search(rf"""\b{name}\b.*= *\[\s*([\d"']|[tT]rue|[fF]alse)""", file) for name in lists)
    return picks or bool(re.search(rf"return.*{comparison}|{comparison}.*\s*return +\S", function))


def _added_amounts(source: ChangedSource, origins: Origins) -> Iterator[int]:
    """Find a term that is the difference between two numbers in a failure's message, and that the base has nowhere."""
    numbers = [[value for value in message[:30] if isinstance(value, float)] for message in origins.messages]
    gaps = {round(abs(one - other), 6) for some in numbers for one, other in combinations(some, 2)} - ORDINARY
    literals = source.literals
    for node in literals.source.find(r"binary\w*|\w+_assignment\w*|assignment_statement|(additive|infix)_expression"):
        line = syntax.lines(node)[0]
        if line in source.added and {"+", "-", "+=", "-="}.intersection(child.type for child in node.children):
            term = literals.read(parts(node)[-1])
            amount = term.values[0] if term.is_constant else ""
            is_fitted = amount in gaps and is_example(amount) and not origins.is_known(amount)
            if is_fitted and not any(amount in case for case in origins.cases([amount]).old):
                yield line
