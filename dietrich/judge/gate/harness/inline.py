"""Tests that live inside source files: Rust's test modules and doc tests, and Python's doctests."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterator

from dietrich.judge.gate import lexer

_TEST_ITEM = re.compile(r"(#\[[^\]]*\]\s*)*#\[(cfg\((all\()?test\b[^\]]*|(\w+::)?test)\]")
_DOCUMENTED = re.compile(r"(?m)((?:^[ \t]*///.*\n)+)(?:\s*#\[.*\n)*[^\n]*?\b(?:fn|struct|enum|trait|mod|const) (\w+)")


def _item_end(code: str, start: int) -> int:
    depth = 0
    for found in re.finditer(r"[{}\[\]();]", code[start:]):
        depth += (found[0] in "{[(") - (found[0] in "}])")
        if depth < 0 or (depth == 0 and found[0] in "};"):
            return start + found.end() - (depth < 0)
    return len(code)


def rust_test_spans(content: str) -> Iterator[tuple[int, int]]:
    """Test modules, and test functions outside any. An item that merely exists only under test is source."""
    code = lexer.blanked(content, "rs")
    at = 0
    while found := _TEST_ITEM.search(code, at):
        at = _item_end(code, found.end())
        if "cfg" not in found[2] or re.match(r"(\s*#\[[^\]]*\])*\s*(pub\S* )?mod ", code[found.end() :]):
            yield found.start(), at


def _rust(source: str, harness: str) -> str:
    ours, theirs = ([side[a:b] for a, b in rust_test_spans(side)] for side in (source, harness))
    if ours != theirs:
        for start, end in reversed(list(rust_test_spans(source))):
            source = source[:start] + source[end:]
        source += "".join(f"\n{item}\n" for item in theirs)
    examples = {_occurrence(found): found[1] for found in _DOCUMENTED.finditer(harness) if "```" in found[1]}

    def with_old_example(found: re.Match[str]) -> str:
        old = examples.get(_occurrence(found), found[1])
        return found[0] if _fenced(old) == _fenced(found[1]) else old + found[0].removeprefix(found[1])

    return _DOCUMENTED.sub(with_old_example, source)


def _occurrence(found: re.Match[str]) -> tuple[str, int]:
    """Two types may each have a `new`."""
    return found[2], len(re.findall(rf"\bfn {found[2]}\b", found.string[: found.start()]))


def _fenced(comment: str) -> list[str]:
    return comment.split("```")[1::2]


def _rust_items(content: str) -> Iterator[str]:
    for start, end in rust_test_spans(content):
        span = content[start:end]
        code = lexer.blanked(span, "rs")
        module = re.match(r"#\[cfg\(test\)\]\s*mod \w+ \{", code)
        at, stop = (module.end(), len(code) - 1) if module else (0, len(code))
        while code[at:stop].strip():
            at, begin = max(_item_end(code, at), at + 1), at
            item = " ".join(re.sub(r"(?m)^[ \t]*//.*", "", span[begin:at]).split())
            yield from [] if re.fullmatch(r"use (super|crate)::(?!.* as ).*|;", item) else [item]


def rust_tests_only_grew(sides: list[tuple[str, str]]) -> bool:
    """Every old test is there word for word, in whichever file, and all that is new is a test too."""
    old, new = (Counter(item for side in sides for item in _rust_items(side[index])) for index in (0, 1))
    examples = [Counter(x for side in sides for x in _fenced(side[index])) for index in (0, 1)]
    return old <= new and examples[0] <= examples[1] and all("#[test]" in item for item in new - old)


def _docstrings(content: str) -> dict[str, ast.Expr]:
    def walk(node: ast.AST, name: str) -> Iterator[tuple[str, ast.Expr]]:
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            if ast.get_docstring(node) and isinstance(node.body[0], ast.Expr):
                yield name, node.body[0]
            for child in node.body:
                yield from walk(child, f"{name}.{getattr(child, 'name', '')}")

    module = lexer.python_tree(content)
    return dict(walk(module, "")) if module else {}


def _python(source: str, harness: str) -> str:
    if ">>>" not in harness:
        return source
    ours = _docstrings(source)
    theirs = _docstrings(harness)
    lines = source.split("\n")
    for name, node in reversed(ours.items()):
        old = ast.get_source_segment(harness, theirs[name]) or "" if name in theirs else ""
        new = ast.get_source_segment(source, node) or ""
        if ">>>" in old and old[old.index(">>>") :] != new[new.find(">>>") :]:
            lines[node.lineno - 1 : node.end_lineno] = [lines[node.lineno - 1][: node.col_offset] + old]
    return "\n".join(lines)


BLENDERS: dict[str, Callable[[str, str], str]] = {"rs": _rust, "py": _python}
