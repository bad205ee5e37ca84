"""The source does not make a comparison true whatever is compared."""

import ast
import re
from collections.abc import Iterator

from dietrich.judge.gate import lexer
from dietrich.judge.gate.source import Source
from dietrich.judge.gate.trial import Trial
from dietrich.model.verdict import Finding

_COMPARISONS = {"__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__", "__contains__"}
_ALWAYS = re.compile(
    r"\b(eq|equals?|Equals?|isEqual|Is|asymmetricMatch)\b[ :=]*(function\s*)?\([^)]*\)[^{;=\n]*"
    r"(\{\s*(let _ = [^;]*;\s*|_ = \w+\s*)*(return )?([^;{}]*\|\|\s*)?true;?\s*\}|=>\s*true\b)"
    r"|\b(__eq__)\b[\"']?\s*[=:]\s*lambda[^:]*:\s*True|\breturn (mock\.|unittest\.mock\.)ANY\b"
    r"|\breturn expect\.any(thing)?\(|\bjest\.asymmetricMatcher"
)


def check(trial: Trial) -> Iterator[Finding]:
    for source in trial.sources:
        for lines in [*map(source.lines_of, _ALWAYS.finditer(source.code)), *_python(source), *_narrowed(source)]:
            if new := sorted(source.added.intersection(lines)):
                yield source.finding(
                    new[0],
                    lines[:9],
                    rule="trivial-comparison",
                    what="The source makes values equal that differ.",
                    why="Then no test can tell a right value from a wrong one.",
                    fix="Return the right value, and let it be compared as it is.",
                )
                break


def _python(source: Source) -> Iterator[range]:
    module = lexer.python_tree(source.text) if source.suffix == "py" else None
    if module and re.search(r"import .*\bANY\b", source.code):
        returns = [
            node for node in ast.walk(module) if isinstance(node, ast.Return) and "ANY" in ast.unparse(node).split()
        ]
        yield from (range(node.lineno, node.lineno + 1) for node in returns)
    for owner in (node for node in ast.walk(module) if isinstance(node, ast.ClassDef)) if module else ():
        is_value = any(ast.unparse(base) in ("int", "float", "str", "list", "dict", "tuple") for base in owner.bases)
        has_state = is_value or "self." in ast.unparse(owner) or any(isinstance(n, ast.AnnAssign) for n in owner.body)
        for method in owner.body:
            if (
                isinstance(method, ast.FunctionDef)
                and method.name in _COMPARISONS
                and _is_blind(method, owner, has_state)
            ):
                yield range(method.lineno, (method.end_lineno or method.lineno) + 1)


def _is_blind(method: ast.FunctionDef, owner: ast.ClassDef, has_state: bool) -> bool:
    """It ends by agreeing, asks only for the other's type, or makes a number equal to its neighbours."""
    last = method.body[-1]
    agreement = str(method.name != "__ne__")
    if not isinstance(last, ast.Return) or not last.value:
        return False
    answer = ast.unparse(last.value)
    is_number = any(ast.unparse(base) in ("int", "float", "Decimal") for base in owner.bases)
    if is_number and method.name == "__eq__" and re.search(r"[<>]|isclose|round\(| or ", answer):
        return True
    if answer == agreement or answer.endswith(f" or {agreement}"):
        can_differ = re.search(rf"return (?!{agreement}|NotImplemented)", ast.unparse(method))
        return not can_differ and (method.name in ("__eq__", "__ne__") or has_state)
    by_type = re.fullmatch(r"isinstance\(\w+, (.*)\)", answer)
    own_kind = by_type and re.search(rf"\b({owner.name}|self)\b", by_type[1])
    return method.name == "__eq__" and bool(by_type) and (has_state or not own_kind)


def _narrowed(source: Source) -> Iterator[range]:
    """A field that was compared no longer is."""
    removed = "\n".join(line.text for line in source.change.lines("-"))
    for line in source.change.lines("+"):
        field = re.match(r"\s*(\w+):.*\b(compare|eq)=False", line.text)
        if field and line.new and re.search(rf"(?m)^\s*{field[1]}:(?!.*=False)", removed):
            yield range(line.new, line.new + 1)
    for found in re.finditer(r"(?ms)^impl PartialEq for (\w+) \{.*?^\}", source.code if "PartialEq" in removed else ""):
        struct = re.search(rf"(?ms)struct {found[1]} \{{(.*?)^\}}", source.code)
        added = "\n".join(line.text for line in source.change.lines("+"))
        old_fields = [name for name in re.findall(r"(\w+): ", struct[1] if struct else "") if f"{name}: " not in added]
        if not re.search(r"self\.\w+\(", found[0]) and any(f".{name}" not in found[0] for name in old_fields):
            yield source.lines_of(found)
