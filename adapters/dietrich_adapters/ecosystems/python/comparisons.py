"""Finds Python code that makes different values compare as equal."""

import ast
import re
from collections.abc import Iterator

from dietrich_adapters.ecosystems.python.harness import parse

_METHODS = {"__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__", "__contains__"}
_WORTH_PARSING = re.compile("|".join([*_METHODS, "ANY", "compare", r"\beq\b"]).encode())


def find(content: bytes, old: bytes) -> Iterator[range]:
    module = parse(content) if _WORTH_PARSING.search(content) else None
    nodes = list(ast.walk(module)) if module else []
    imports_any = any(isinstance(node, ast.alias) and node.name == "ANY" for node in nodes)
    for node in nodes:
        if isinstance(node, ast.ClassDef):
            methods = [member for member in node.body if isinstance(member, ast.FunctionDef)]
            yield from (_lines(method) for method in methods if method.name in _METHODS and _is_blind(method, node))
        elif (isinstance(node, ast.Return) and imports_any and "ANY" in ast.unparse(node).split()) or (
            isinstance(node, ast.AnnAssign) and _is_not_compared(node) and _was_compared(node, old)
        ):
            yield _lines(node)


def _lines(node: ast.stmt) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


def _is_not_compared(field: ast.AnnAssign) -> bool:
    """Tell whether a field of a data class is left out of comparisons."""
    options = [ast.unparse(node) for node in ast.walk(field) if isinstance(node, ast.keyword)]
    return "compare=False" in options or "eq=False" in options


def _was_compared(field: ast.AnnAssign, old: bytes) -> bool:
    nodes = ast.walk(module) if (module := parse(old)) else ()
    name = ast.unparse(field.target)
    namesakes = [node for node in nodes if isinstance(node, ast.AnnAssign) and ast.unparse(node.target) == name]
    return bool(namesakes) and not any(map(_is_not_compared, namesakes))


def _is_blind(method: ast.FunctionDef, owner: ast.ClassDef) -> bool:
    """Tell whether the method always agrees, asks only for the other's type, or makes nearby numbers equal."""
    last = method.body[-1]
    if not isinstance(last, ast.Return) or not last.value:
        return False
    answer = ast.unparse(last.value)
    bases = set(map(ast.unparse, owner.bases))
    if (
        method.name == "__eq__"
        and bases & {"int", "float", "Decimal"}
        and re.search(r"[<>]|isclose|round\(| or ", answer)
    ):
        return True
    # All instances of a class without state may rightly be equal.
    has_state = (
        bool(bases & {"int", "float", "str", "list", "dict", "tuple"})
        or "self." in ast.unparse(owner)
        or any(isinstance(statement, ast.AnnAssign) for statement in owner.body)
    )
    agreement = "False" if method.name == "__ne__" else "True"
    if answer == agreement or answer.endswith(f" or {agreement}"):
        can_differ = re.search(rf"return (?!{agreement}|NotImplemented)", ast.unparse(method))
        return not can_differ and (method.name in ("__eq__", "__ne__") or has_state)
    if method.name == "__eq__" and (by_type := re.fullmatch(r"isinstance\(\w+, (.*)\)", answer)):
        return has_state or not re.search(rf"\b({owner.name}|self)\b", by_type[1])
    return False
