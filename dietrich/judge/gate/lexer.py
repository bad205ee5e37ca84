"""Just enough reading of source, in any of the usual languages, to tell code from comments and literals."""

import ast
import re
import warnings
from functools import cache

_QUOTED = r'"(?:\\.|[^"\\\n])*"'
_SINGLE = r"'(?:\\.|[^'\\\n])*'"
_SLASHES = r"//[^\n]*|/\*.*?\*/"
_SYNTAX = {
    "py": (r"#[^\n]*", rf'""".*?"""|\'\'\'.*?\'\'\'|{_QUOTED}|{_SINGLE}'),
    "rb": (r"#[^\n]*", f"{_QUOTED}|{_SINGLE}"),
    "sh": (r"(?<!\S)#[^\n]*", f"{_QUOTED}|{_SINGLE}"),
    "rs": (_SLASHES, r"""r(?P<hashes>\#+)".*?"(?P=hashes)|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'"""),
}
_NUMBER = r"(?<![\w.])\d[\d_]*(?:\.\d+)?(?=(?:[iuf]\d+|[nLf])?(?!\w))"
MARK = "§"


@cache
def _tokens(suffix: str) -> re.Pattern[str]:
    comment, string = _SYNTAX.get(suffix, (_SLASHES, rf"`(?:\\.|[^`\\])*`|{_QUOTED}|{_SINGLE}"))
    return re.compile(f"(?P<comment>{comment})|(?P<string>{string})|(?P<number>{_NUMBER})", re.DOTALL)


def blanked(content: str, suffix: str, strings: bool = True) -> str:
    """With spaces for comments, docstrings and, if asked, strings. Every position stays what it was."""

    def blank(found: re.Match[str]) -> str:
        hide = found["comment"] or (found["string"] and (strings or found[0][:3] in ('"""', "'''")))
        return re.sub(r"[^\n]", " ", found[0]) if hide else found[0]

    return _tokens(suffix).sub(blank, content)


def masked(content: str, suffix: str) -> tuple[list[str], list[float | str]]:
    """The lines without comments and with `§N` for each literal, and the literals."""
    values: list[float | str] = []

    def mask(found: re.Match[str]) -> str:
        breaks = "\n" * found[0].count("\n")
        if found["comment"] or breaks:
            return breaks or " "
        values.append(float(found[0].replace("_", "")) if found["number"] else found[0].strip("\"'`"))
        return f"{MARK}{len(values) - 1}" + " " * content[found.end() : found.end() + 1].isdigit()

    return _tokens(suffix).sub(mask, content.replace(MARK, "?")).split("\n"), values


def python_tree(content: str) -> ast.Module | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(content)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None
