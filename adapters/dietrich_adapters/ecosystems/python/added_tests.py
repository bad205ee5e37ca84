"""Tells whether an edit of a test file only adds tests, which then run nothing while the file is imported."""

import ast
import re
import sys

from dietrich_adapters.ecosystems.python.harness import parse

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_MARK = re.compile(r"pytest\.(mark\.(parametrize|skip|xfail)|param)")
_BASE = re.compile(r"(unittest\.)?TestCase")


def names(old: bytes, new: bytes) -> set[str] | None:
    """Return the names that the edit adds, or None if it does more than that."""
    before = parse(old)
    after = parse(new)
    if not before or not after:
        return None
    defined = [node.name for node in ast.walk(after) if isinstance(node, (*_FUNCTIONS, ast.ClassDef))]
    imported = [node.asname or node.name for node in ast.walk(after) if isinstance(node, ast.alias)]
    added = {*defined, *imported} - _words(before)
    return added if ast.dump(_WithoutAdditions(before).visit(after)) == ast.dump(before) else None


def _words(module: ast.Module) -> set[str]:
    return set(re.findall(r"\w+", ast.unparse(module)))


class _WithoutAdditions(ast.NodeTransformer):
    """Takes the harmless additions out. A name that the old file has anywhere is never new."""

    def __init__(self, old: ast.Module) -> None:
        self._old_words = _words(old)
        sources = {node.module for node in old.body if isinstance(node, ast.ImportFrom)}
        self._harmless_modules = {"pytest", *sys.stdlib_module_names, *sources}

    def _is_new(self, name: str) -> bool:
        return name.isidentifier() and name not in self._old_words

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST | None:
        is_added_test = node.name.startswith("test") and self._is_new(node.name)
        return None if is_added_test and _is_plain_function(node) else node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST | None:
        if not self._is_new(node.name):
            return self.generic_visit(node)
        has_plain_head = not node.decorator_list and not node.keywords
        has_plain_bases = all(_BASE.fullmatch(ast.unparse(base)) for base in node.bases)
        members = node.body[1:] if ast.get_docstring(node) else node.body
        has_plain_members = all(_is_plain_method(member) for member in members)
        return None if "Test" in node.name and has_plain_head and has_plain_bases and has_plain_members else node

    def visit_Import(self, node: ast.Import) -> ast.AST | None:
        node.names = [one for one in node.names if not self._is_added_import(one.name, one)]
        return node if node.names else None

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | None:
        node.names = [one for one in node.names if not self._is_added_import(node.module, one)]
        return node if node.names else None

    def _is_added_import(self, module: str | None, alias: ast.alias) -> bool:
        """A runner looks for names such as setup_module and pytest_plugins, and `__future__` changes the language."""
        name = alias.asname or alias.name
        is_special = module == "__future__" or re.match(r"(?i)set_?up|tear_?down|pytest.|load_tests|_", name)
        return module in self._harmless_modules and self._is_new(name) and not is_special


def _is_plain_method(member: ast.stmt) -> bool:
    """A set-up for the whole class could fail, and so hide the start of the new tests from the report."""
    is_function = isinstance(member, _FUNCTIONS) and (member.name.startswith("test") or member.name == "setUp")
    return is_function and _is_plain_function(member)


def _is_plain_function(node: ast.stmt) -> bool:
    """Tell whether defining the function calls nothing but pytest's own marks."""
    if not isinstance(node, _FUNCTIONS):
        return False
    if not all(_MARK.fullmatch(ast.unparse(getattr(one, "func", one))) for one in node.decorator_list):
        return False
    evaluated = [part for head in (*node.decorator_list, node.args, node.returns) if head for part in ast.walk(head)]
    has_assignment = any(isinstance(part, ast.NamedExpr | ast.comprehension) for part in evaluated)
    calls = [ast.unparse(part.func) for part in evaluated if isinstance(part, ast.Call)]
    return not has_assignment and all(map(_MARK.fullmatch, calls))
