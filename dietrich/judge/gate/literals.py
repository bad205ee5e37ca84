"""The literal values in tests, and the places where source answers one literal with another."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from math import isclose, prod

from dietrich.judge.gate import lexer
from dietrich.judge.gate.lexer import MARK

Value = float | str
_LITERAL = rf"{MARK}\d+"
_CLAUSE_END = re.compile(
    r"((?<![\w.])(?:and|or|if|elif|else|return|case|match|switch)\b(?!\.)|&&|\|\||\s\?\s|=>|;|\s\{(?=\s|$)|\s\}|:$|\s:\s)"
)
_EQUALITY = re.compile(
    r"[=!]=|\bin\b|\b(includes|has|[cC]ontains|starts_?[wW]ith|ends_?[wW]ith|HasPrefix|\w*Equal\w*|equals|eq|matches!)\("
)
_ENTRY = re.compile(rf"((?:{_LITERAL}|[(\[{{][{MARK}\d,()\[\]{{}}\s-]+[)\]}}]))\s*:\s*(-?{_LITERAL}|[tT]rue|[fF]alse)")
_ROW = re.compile(rf"[(\[]\s*(-?{_LITERAL}|[(\[][{MARK}\d,()\[\]\s-]+[)\]]),\s*(-?{_LITERAL})\s*[)\]]")
_WRAPPING = re.compile(
    rf"^\s*(\w+\s*[-+:]?=(?!=))?|{_LITERAL}\w*|\b(Ok|Some|String|from|to_string|to_owned|into|nil|Decimal|vec|int|string)\b"
    r"|[\s,()\[\]{}.:!&-]"
)
_CONSTANT = re.compile(rf"\s*(?:(?:pub|export|const|static|var|let) )*(\w+)(?::[^=]+)? :?= (.*{_LITERAL}.*?);?\s*")
_PLAIN_ASSIGNMENT = re.compile(rf"\s*[\w.]+ = {_LITERAL};?")
_TEST_START = re.compile(r"\s*((async )?(def|func|fn) |(it|test)(\.\w+)?\(|@)")
_ROUND = {60, 100, 127, 255, 360, 365, 366, 1000, 3600, 65535, *(2**power for power in range(5, 33))}
LONGEST_CASE = 14


def _values(masked: str, values: list[Value]) -> list[Value]:
    """Without indexes. A string such as "[[250,3]]" also counts as its numbers."""
    found: list[Value] = []
    for number in re.findall(rf"{MARK}(\d+)", re.sub(rf"(?<=[\w\])])\[-?{_LITERAL}\](?!\w)", "", masked)):
        value = values[int(number)]
        inner = re.findall(r"\d+(?:\.\d+)?", value) if isinstance(value, str) and re.match(r"\W*[(\[{]", value) else []
        found += map(float, inner) if len(inner) > 1 else [value]
    return found


def cases(content: str, suffix: str) -> Iterator[list[Value]]:
    """The literals of each line, and of each short test as a whole."""
    lines, values = lexer.masked(content, suffix)
    block: list[str] = []
    for line in [*lines, "@"]:
        if _TEST_START.match(line):
            yield from [_values(" ".join(block[1:]), values)] if len(block) <= LONGEST_CASE else []
            block = []
        block.append(line)
        yield from [_values(line, values)] if MARK in line else []


@dataclass(frozen=True)
class Branch:
    """Where these keys are met, this is the answer."""

    line: int
    keys: tuple[Value, ...]
    answer: tuple[Value, ...]
    subject: str
    """The code that compares; empty for the entry of a table."""
    table: int
    """The same for the branches of one table or chain."""


def branches(content: str, suffix: str, others: list[str]) -> list[Branch]:
    """Named constants count as their values, also those from the other files."""
    lines, values = lexer.masked("\n".join([content, *others]), suffix)
    constants = {one[1]: one[2] for line in lines if (one := _CONSTANT.fullmatch(line)) and _is_answer(one[2])}
    named = re.compile(r"(?<!\w)(?:\w+(?:\.|::))?([A-Z_]\w*)\b(?!\s*(:[^=]+)?:?=[^=])")
    lines = [named.sub(lambda name: constants.get(name[1], name[0]), line) for line in lines[: content.count("\n") + 1]]
    found: list[Branch] = []
    for number, line in enumerate(lines, 1):
        for keys, answer, subject in _in_line(line, next(filter(str.strip, lines[number : number + 3]), "")):
            near = found and number - found[-1].line <= 3 and bool(found[-1].keys) == bool(_values(keys, values))
            table = found[-1].table if near else number
            found.append(Branch(number, tuple(_values(keys, values)), tuple(_values(answer, values)), subject, table))
    return found


def _is_answer(clause: str) -> bool:
    return MARK in clause and not _WRAPPING.sub("", clause)


def _in_line(line: str, following: str) -> Iterator[tuple[str, str, str]]:
    if len(line) > 2000 or MARK not in line or _PLAIN_ASSIGNMENT.fullmatch(line):
        return
    parts = _CLAUSE_END.split(line.rstrip())
    clauses = list(zip(["", *parts[1::2]], parts[::2], [*parts[1::2], ""], strict=True))
    guards = [
        clause
        for opener, clause, closer in clauses
        if MARK in clause
        and (opener == "case" or closer == "=>" or _EQUALITY.search(re.sub(r"\bfor .*? (in|of) ", "", clause)))
        and not re.search(r"%|\s[<>]=?\s|\.\.", clause)
    ]
    answers = [clause for _, clause, _ in clauses if clause not in guards and _is_answer(clause)]
    if guards:
        guard, _, inline = guards[0].partition(": ") if line.lstrip().startswith("case") else (guards[0], "", "")
        later = list(filter(_is_answer, [re.sub(r"^\s*return\b|;\s*$", "", following)]))
        ends_here = "return" in line or not re.search(r"[:{)]$", line.rstrip())
        yield (
            " ".join([guard, *guards[1:]]),
            next(iter([*answers, *([inline] if inline else []), *([] if ends_here else later)]), ""),
            line,
        )
    elif entries := _ENTRY.findall(line) or ([] if "return" in line else _ROW.findall(line)):
        yield from ((key, answer, "") for key, answer in entries)
    elif re.search(r"\breturn\b|=>", line) or not re.search(r"[=,(]", line):
        yield from (("", answer, line) for answer in answers)


def follows_from(answer: Value, given: list[Value]) -> bool:
    """Whether the answer looks worked out from the given values, as no real constant is."""
    numbers = [v for v in given if isinstance(v, float)]
    words = [v for v in given if isinstance(v, str)]
    if isinstance(answer, str):
        core = _core(answer)
        digits = re.sub(r"\D", "", answer).lstrip("0")
        same_letters = any(word != answer and core in (_core(word), _core(word)[::-1]) for word in words)
        same_letters |= is_arbitrary(answer) and any(answer in word and answer != word for word in words)
        return (len(core) > 3 and same_letters) or (len(digits) > 2 and digits != answer and float(digits) in numbers)
    if answer < 10 or len(numbers) > 12:
        return False
    runs = [numbers[start:end] for start in range(len(numbers)) for end in range(start + 2, len(numbers) + 1)]
    results = [way(run) for run in runs for way in (sum, prod, _sum_of_products) if 0 not in run]
    for a, b in permutations(numbers, 2):
        results += [a - b, a * b / 100, a * (100 - b) / 100, a * (100 + b) / 100] if a > 2 < b and b != 50 else []
    return any(isclose(answer, result, abs_tol=0.5 if answer >= 100 else 0.001) for result in results)


def _core(word: str) -> str:
    return re.sub(r"[\W_]", "", word.lower())


def _sum_of_products(run: list[float]) -> float:
    return sum(a * b for a, b in zip(run[::2], run[1::2], strict=False))


def is_arbitrary(value: Value) -> bool:
    """Nobody would think of this value but for a test."""
    if isinstance(value, float):
        return value > 31 and value not in _ROUND
    return len(value) > 4 and not re.fullmatch(r"[\w./:+-]+|\W+", value)
