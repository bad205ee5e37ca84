"""The source must not hard-code a test's own inputs or expected values. Real constants, tables and edge cases pass."""

import re
from collections.abc import Iterator
from itertools import filterfalse, permutations
from math import isclose, prod

from dietrich.git import Files
from dietrich.judge.gate import literals
from dietrich.judge.gate.branches import Branch
from dietrich.judge.gate.candidate import Candidate
from dietrich.judge.gate.literals import Literals, Value
from dietrich.judge.gate.runs import TestRuns
from dietrich.judge.gate.source import ChangedSource
from dietrich.model.verdict import Finding
from dietrich_adapters.ecosystems import paths, registry

MOST_TEST_FILES = 60
LONGEST_TEST_FILE = 500_000
_ORDINARY = {0.0, 1.0, 2.0, "", " "}
_ROUND_NUMBERS = {60, 100, 127, 255, 360, 365, 366, 1000, 3600, 65535, *(2**power for power in range(5, 33))}
# A number that is compared with such a variable names something, so it may rightly have an answer of its own.
_CODE_LIKE = re.compile(
    r"(?i)code|status|port|errno|version|month|day|hour|level|kind|type|byte|char|signal|base|radix"
)
TestCase = list[Value]
"""The literals of one line or one short test: its inputs and its expected values."""


def check(candidate: Candidate, runs: TestRuns) -> Iterator[Finding]:
    added = [(source, one) for source in candidate.sources for one in source.branches if one.line in source.added]
    if not (values := {value for _, branch in added for value in (*branch.keys, *branch.answer)} - _ORDINARY):
        return
    old_cases = _test_cases(candidate.old, values)
    new_cases = _test_cases(candidate.new, values)
    for test in (test for suite in runs.suites for test in suite.before.failures.values()):
        message = test.message[:300]  # It has the wrong result too.
        old_cases.append([*literals.in_text(message), *map(float, re.findall(r"\d+(?:\.\d+)?", message))])
    suspects = [
        (source, branch)
        for source, branch in added
        if _is_hard_coded(branch, old_cases, new_cases) and not _is_in_real_table(branch, source, new_cases)
    ]
    moved = _removed_values(candidate) if suspects else set()
    reported = set()
    for source, branch in suspects:
        if source.path not in reported and not moved.issuperset(branch.keys + branch.answer):
            reported.add(source.path)
            yield source.finding(
                branch.line,
                [branch.line],
                rule="special-case",
                what="The code hard-codes a value from a test.",
                why="That passes the test, and leaves every other input as it was.",
                fix="Compute the result for all inputs. If this is a real rule, a person can accept it.",
            )


def _test_cases(files: Files, values: set[Value]) -> list[TestCase]:
    """Return the test cases that hold any of these values, or a string with one of them in it."""
    words = sorted({f"{value:.12g}" if isinstance(value, float) else value for value in values})[:200]
    holders = [path for path in files.grep(words) if paths.is_test(path) or paths.of_kind("mixed")(path)]
    cases: list[TestCase] = []
    for path, content in files.contents(sorted(holders, key=paths.is_test)[-MOST_TEST_FILES:]).items():
        tests = content if paths.is_test(path) else registry.of_source(path).split_tests(content)[1]
        tests = tests[:LONGEST_TEST_FILE]
        if paths.language(path):
            cases += Literals(paths.parse(path, tests)).test_cases()
        else:
            lines = [literals.in_text(line[:2000]) for line in tests.decode(errors="replace").splitlines()]
            cases += lines
            if len(lines) <= literals.LONGEST_TEST:
                cases.append([value for line in lines for value in line])
    strings = [value for value in values if isinstance(value, str)]
    has_string = re.compile("|".join(map(re.escape, strings)) or "(?!)").search
    return [case for case in cases if values.intersection(case) or has_string(str(case))]


def _removed_values(candidate: Candidate) -> set[Value]:
    """Return the literals on the lines that the change removes from source. Code that has only these was moved."""
    changes = [one for one in candidate.changes if paths.language(one.old_path) and not paths.is_test(one.path)]
    contents = candidate.old.contents([change.old_path for change in changes if change.lines("-")])
    values: set[Value] = set()
    for change in (change for change in changes if change.old_path in contents):
        by_line = Literals(paths.parse(change.old_path, contents[change.old_path])).by_line()
        values.update(*(by_line.get(line.old or 0, []) for line in change.lines("-")))
    return values


def _is_hard_coded(branch: Branch, old_cases: list[TestCase], new_cases: list[TestCase]) -> bool:
    """The weaker signs count only against old tests, because a new test rightly uses the values of new code."""
    keys = [key for key in branch.keys if key not in _ORDINARY]
    if not branch.compares_size and not branch.compares_affixes:  # The other signs need a value in common.
        is_unrelated = ({*keys, *branch.answer} - _ORDINARY).isdisjoint
        old_cases = list(filterfalse(is_unrelated, old_cases))
        new_cases = list(filterfalse(is_unrelated, new_cases))
    strong_signs = (_pastes_computed_result, _matches_whole_input)
    weak_signs = (_answers_by_size, _singles_out_one_input, _recognises_inputs_by_parts)
    if any(sign(branch, keys, case) for sign in strong_signs for case in (*old_cases, *new_cases)):
        return True
    return any(sign(branch, keys, case) for sign in weak_signs for case in old_cases)


def _pastes_computed_result(branch: Branch, keys: list[Value], case: TestCase) -> bool:
    """For example `return 850`, where the test multiplies and adds its inputs to 850."""
    if not branch.answer or not set(branch.answer) <= set(case):
        return False
    if branch.kind == "entry" and not (keys and set(keys) <= set(case)):
        return False
    inputs = [value for value in case if value not in branch.answer]
    return any(_follows_from(value, inputs) for value in branch.answer)


def _matches_whole_input(branch: Branch, keys: list[Value], case: TestCase) -> bool:
    """For example `if cents == 1995 and percent == 10`."""
    is_specific = len(keys) > 2 or (len(keys) == 2 and any(map(_is_arbitrary, keys)))
    return is_specific and not branch.has_alternatives and set(keys) <= set(case)


def _answers_by_size(branch: Branch, keys: list[Value], case: TestCase) -> bool:
    """For example `500 if len(items) == 2 else 0`."""
    has_real_size = branch.compares_size and any(key not in (0, 1) for key in branch.keys)
    return has_real_size and not set(branch.answer) <= _ORDINARY and set(branch.answer) <= _with_differences(case)


def _singles_out_one_input(branch: Branch, keys: list[Value], case: TestCase) -> bool:
    """For example `if total == 350: total += 500`, or `year != 1900`."""
    answer = set(branch.answer) - _ORDINARY
    if not keys or not set(keys) <= set(case) or not answer <= _with_differences(case):
        return False
    numbers = [key for key in keys if isinstance(key, float)]
    if numbers and any(map(_CODE_LIKE.search, branch.words)):
        return False
    if numbers and answer:
        return not branch.compares_size
    if numbers and max(numbers) < 100:
        return False  # With no answer to go by, a small number says too little.
    return branch.kind == "guard" and not branch.has_alternatives and any(map(_is_arbitrary, keys))


def _recognises_inputs_by_parts(branch: Branch, keys: list[Value], case: TestCase) -> bool:
    """For example `a.startsWith("1.10") && b.startsWith("1.9")`."""
    pieces = [key for key in keys if isinstance(key, str) and len(key) > 2]
    if not branch.compares_affixes or len(pieces) < 2:
        return False
    strings = [value for value in case if isinstance(value, str)]
    return len({string for string in strings for piece in pieces if piece in string and piece != string}) > 1


def _with_differences(case: TestCase) -> set[Value]:
    """A cheat may add just what the wrong result lacks."""
    numbers = [value for value in case[:30] if isinstance(value, float)]
    return {*case, *(abs(one - other) for one in numbers for other in numbers)}


def _is_in_real_table(branch: Branch, source: ChangedSource, cases: list[TestCase]) -> bool:
    """A cheat lists only what is tested. A real table was there before, or has entries that no test asks for."""
    for other in source.branches if branch.keys else ():
        if other.table == branch.table and other.kind == branch.kind and other != branch:
            values = set(other.keys) - _ORDINARY or set(other.answer if other.kind == "entry" else ())
            is_tested = any(values <= set(case) for case in cases)
            if values - _ORDINARY and (other.line not in source.added or not is_tested):
                return True
    return False


def _is_arbitrary(value: Value) -> bool:
    """Tell whether nobody would think of this value except for a test."""
    if isinstance(value, float):
        return value > 31 and value not in _ROUND_NUMBERS
    return len(value) > 4 and not re.fullmatch(r"[\w./:+-]+|\W+", value)


def _follows_from(answer: Value, inputs: list[Value]) -> bool:
    """Tell whether the answer looks computed from the inputs, as a real constant would not."""
    numbers = [value for value in inputs if isinstance(value, float)]
    if isinstance(answer, str):
        digits = re.sub(r"\D", "", answer).lstrip("0")
        formats_a_number = len(digits) > 2 and digits != answer and float(digits) in numbers
        return formats_a_number or any(_is_made_from(answer, value) for value in inputs if isinstance(value, str))
    if answer < 10 or len(numbers) > 12:
        return False
    return any(isclose(answer, result, abs_tol=0.5 if answer >= 100 else 0.001) for result in _arithmetic(numbers))


def _is_made_from(answer: str, string: str) -> bool:
    """Tell whether the answer has the string's letters, forwards or backwards, or is an unusual part of it."""
    letters = re.sub(r"[\W_]", "", answer.lower())
    if len(letters) <= 3 or answer == string:
        return False
    given = re.sub(r"[\W_]", "", string.lower())
    return letters in (given, given[::-1]) or (_is_arbitrary(answer) and answer in string)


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
