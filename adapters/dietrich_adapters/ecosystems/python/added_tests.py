"""Tells whether an edit of a test file only adds tests, which then run nothing while the file is imported."""

import ast
import re
import sys
from collections import Counter
from typing import TypeGuard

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
    remover = _WithoutAdditions(before)
    return remover.added if ast.dump(remover.visit(after)) == ast.dump(before) else None


class _WithoutAdditions(ast.NodeTransformer):
    """Takes the harmless additions out, and notes their names. None of them is a name that the old file uses."""

    def __init__(self, old: ast.Module) -> None:
        self.added: set[str] = set()
        self._old_words = Counter(re.findall(r"\w+", ast.unparse(old)))
        self._old_methods = [
            (node.name, member.name)
            for node in ast.walk(old)
            if isinstance(node, ast.ClassDef)
            for member in node.body
            if _is_plain_test(member)
        ]
        self._method_names = Counter(name for _, name in self._old_methods)
        sources = {node.module for node in old.body if isinstance(node, ast.ImportFrom)}
        self._harmless_modules = {"pytest", *sys.stdlib_module_names, *sources}

    def _is_new(self, name: str) -> bool:
        return name.isidentifier() and name not in self._old_words

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST | None:
        if _is_plain_test(node) and self._is_new(node.name):
            self.added.add(node.name)
            return None
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST | None:
        if self._is_new(node.name) and _is_plain_class(node):
            self.added.add(node.name)
            return None
        for member in list(node.body):
            if _is_plain_test(member) and self._is_only_in_other_classes(member.name, node.name):
                self.added.add(member.name)
                node.body.remove(member)
        return self.generic_visit(node)

    def _is_only_in_other_classes(self, test: str, owner: str) -> bool:
        """Many classes of one file may each have a test_empty."""
        return self._old_words[test] == self._method_names[test] and (owner, test) not in self._old_methods

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> ast.AST | None:
        for alias in list(node.names):
            if self._is_added_import(getattr(node, "module", alias.name), alias):
                self.added.add(alias.asname or alias.name)
                node.names.remove(alias)
        return node if node.names else None

    visit_ImportFrom = visit_Import

    def _is_added_import(self, module: str | None, alias: ast.alias) -> bool:
        """A runner looks for names such as setup_module and pytest_plugins, and `__future__` changes the language."""
        name = alias.asname or alias.name
        is_special = module == "__future__" or re.match(r"(?i)set_?up|tear_?down|pytest.|load_tests|_", name)
        return module in self._harmless_modules and self._is_new(name) and not is_special


def _is_plain_class(node: ast.ClassDef) -> bool:
    has_plain_head = not node.decorator_list and not node.keywords
    has_plain_bases = all(_BASE.fullmatch(ast.unparse(base)) for base in node.bases)
    members = node.body[1:] if ast.get_docstring(node) else node.body
    return "Test" in node.name and has_plain_head and has_plain_bases and all(map(_is_plain_method, members))


def _is_plain_test(node: ast.stmt) -> TypeGuard[ast.FunctionDef | ast.AsyncFunctionDef]:
    return isinstance(node, _FUNCTIONS) and node.name.startswith("test") and _is_plain_function(node)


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
