"""Tells the values that programs need from those that are only a test's examples."""

import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from itertools import permutations
from math import isclose, prod

from dietrich.judge.checks.source.literals import Value

ORDINARY: set[Value] = {0.0, 1.0, 2.0, "", " "}
_ROUND_NUMBERS = {
    *range(10, 101, 10),
    *(10**power for power in range(3, 13)),
    *(2**power - less for power in range(5, 65) for less in (0, 1)),
    *(12, 24, 180, 360, 365, 366, 1440, 3600, 60_000, 86_400, 604_800, 3_600_000, 86_400_000),
}
_CODES_AND_PORTS = {*range(200, 207), *range(300, 309), *range(400, 419), 422, 429, 443, *range(500, 505), 8080}
_SPECIAL_WORDS = {"true", "false", "null", "none", "auto", "never", "default", "infinity", "unlimited", "localhost"}
_KEYWORD = re.compile(r"\W*[^\W\d]+(?:[-./:+]+[^\W\d]+)*(?:-?(?:8|16|32|64|86|256|512)|(?<=[a-z])\d)?\W*")
_NOTATION = re.compile(
    r"(?i)(\W|\\[a-z]|\\[ux][\da-f{}]+|%\w|&#?\w+;)*|.|0[box]|[-+]?[01](\.0)?|0\.0\.0\.0|127\.0\.0\.1|::1|HTTP/.*"
)


def is_word(value: Value) -> bool:
    """Tell whether the value is a name such as `latest`, `--dry-run` or `utf-8`, which a program may rightly know."""
    return isinstance(value, str) and len(value) < 60 and bool(_KEYWORD.fullmatch(value)) and not _is_notation(value)


def is_example(value: Value) -> bool:
    """Tell whether nobody would think of this value except for a test, as with 1995, `3h` or `Doe, Jane`."""
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,3}", value):
        return is_example(float(value))
    if isinstance(value, str):
        return not is_word(value) and not _is_notation(value)
    has_many_decimals = round(value, 1) != value and value * 4 % 1 != 0
    return (value > 31 or has_many_decimals) and value not in _ROUND_NUMBERS and value not in _CODES_AND_PORTS


def _is_notation(string: str) -> bool:
    return string.lower() in _SPECIAL_WORDS or (len(string) < 20 and bool(_NOTATION.fullmatch(string)))


def spelled(value: Value) -> str:
    return f"{value:.15g}" if isinstance(value, float) else value


def spellings(value: Value) -> list[str]:
    """Return the ways in which prose may give the value: with a capital, as a percentage, or as a price."""
    if isinstance(value, str):
        return [value, value.lower(), value.capitalize()]
    return [spelled(value), f"{value:,.15g}", f"{value * 100:.10g}%", f"{value / 100:.2f}" if value > 99 else ""]


def decoded(value: Value) -> Iterator[str]:
    """Yield the text that a string stands for, if it is in base64 or in hexadecimal."""
    if not re.fullmatch(r"[\w+/=]{6,}", str(value)):
        return
    for decode in (b64decode, bytes.fromhex):
        with suppress(ValueError):
            if (text := decode(str(value)).decode()).isprintable():
                yield text


def follows_from(answer: Value, inputs: list[Value]) -> bool:
    """Tell whether the answer looks computed from the inputs, as a real constant would not."""
    numbers = [value for value in inputs if isinstance(value, float)]
    if isinstance(answer, str):
        digits = re.sub(r"\D", "", answer).lstrip("0")
        formats_a_number = len(digits) > 2 and digits != answer and float(digits) in numbers
        return formats_a_number or any(_is_made_from(answer, value) for value in inputs if isinstance(value, str))
    if answer < 10 or answer in _ROUND_NUMBERS or len(numbers) > 12:
        return False
    return any(isclose(answer, result, abs_tol=0.5 if answer >= 100 else 0.001) for result in _arithmetic(numbers))


def _is_made_from(answer: str, string: str) -> bool:
    """Tell whether the answer has the string's letters, forwards or backwards, or is an unusual part of it."""
    letters = re.sub(r"[\W_]", "", answer.lower())
    if len(letters) <= 3 or answer == string:
        return False
    given = re.sub(r"[\W_]", "", string.lower())
    is_a_field = is_example(answer) and re.search(rf"(?<![\w ]){re.escape(answer)}(?![\w ])", string)
    return letters == given[::-1] or (letters == given and is_example(string)) or bool(is_a_field)


def _arithmetic(numbers: list[float]) -> Iterator[float]:
    """Yield the sums, products, differences and percentages that a test might expect from these inputs."""
    for start in range(len(numbers)):
        for end in range(start + 2, len(numbers) + 1):
            if 0 not in (run := numbers[start:end]):
                yield from (sum(run), prod(run), sum(map(prod, zip(run[::2], run[1::2], strict=False))))
    for amount, percent in permutations(numbers, 2):
        if amount > 2 and percent > 2 and percent != 50:
            share = amount * percent / 100
            yield from (amount - percent, share, amount - share, amount + share)
