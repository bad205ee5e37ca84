"""Tells what concerns the tests in a script of CMake, Meson or Automake. Such a script lists the source too."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

_SWITCH = re.compile(r"(?i)(\w+[-_])?(build|unit)?test(s|ing)?")
_OTHER_SWITCH = re.compile(r"(?i)(^|[-_])(no|disable|skip|without|install)[-_]|fuzz|perf|bench|valgrind|slow|stress")
_DEFINES_A_TEST = re.compile(
    rb"(?i)\b(add_test|set_tests_properties|test)\s*\(|set_property\s*\(\s*TEST|(?-i:TESTS) *\+?="
)
_NAMES_A_TEST = re.compile(rb"(?i)(?<![a-z])(unit)?test|(?<![a-z])check_")
_WORD = re.compile(rb"[\w./${}-]+")


def is_switch_for_tests(option: str) -> bool:
    """Tell whether a build option turns on the ordinary tests."""
    return bool(_SWITCH.fullmatch(option)) and not _OTHER_SWITCH.search(option)


def with_tests_of(source: bytes, tests: bytes) -> bytes:
    """Return `source`, but wherever the difference to `tests` concerns a test, with the statements of `tests`."""
    ours = list(_statements(source))
    theirs = list(_statements(tests))
    starts = [[tuple(_WORD.findall(statement)[:2]) for statement in side] for side in (ours, theirs)]
    pairs: list[tuple[bytes, bytes]] = []
    for kind, start, end, their_start, their_end in SequenceMatcher(None, starts[0], starts[1], False).get_opcodes():
        if kind == "equal":
            pairs += zip(ours[start:end], theirs[their_start:their_end], strict=True)
        else:
            pairs.append((b"".join(ours[start:end]), b"".join(theirs[their_start:their_end])))
    if not any(_differ_in_tests(*pair) for pair in pairs):
        return source
    return b"".join(other if _differ_in_tests(own, other) else own for own, other in pairs)


def _statements(script: bytes) -> Iterator[bytes]:
    statement = b""
    depth = 0
    for line in script.splitlines():
        statement += line + b"\n"
        code = re.sub(rb"\"[^\"]*\"|'[^']*'|#.*", b"", line)
        depth += len(re.findall(rb"[(\[]", code)) - len(re.findall(rb"[)\]]", code))
        if depth <= 0 and not line.endswith(b"\\"):
            yield statement
            statement = b""
            depth = 0
    if statement:
        yield statement


def _differ_in_tests(own: bytes, other: bytes) -> bool:
    own, other = (re.sub(rb"(?m)^\s*#.*", b"", side) for side in (own, other))
    if own.split() == other.split():
        return False
    changed_words = set(_WORD.findall(own)) ^ set(_WORD.findall(other))
    return bool(_DEFINES_A_TEST.search(own + other)) or any(map(_NAMES_A_TEST.search, changed_words))
