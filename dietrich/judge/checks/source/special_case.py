"""The source must not hard-code a test's own inputs or expected values. Real constants, tables and edge cases pass.

Each sign is a function of one new branch and one test case. The weaker a sign is, the more else must be true.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.source.branches import Branch
from dietrich.judge.checks.source.changed_source import ChangedSource, Sources
from dietrich.judge.checks.source.literals import Value
from dietrich.judge.checks.source.origins import Origins, TestCase
from dietrich.judge.checks.source.values import ORDINARY, decoded, follows_from, is_example, is_word, spelled
from dietrich.model.verdict import Finding

# A number that is compared with such a variable names something, so it may rightly have an answer of its own.
_CODE_LIKE = re.compile(
    r"(?i)code|status|port|errno|version|month|day|hour|level|kind|type|byte|char|signal|base|radix"
)
_PLATFORM = re.compile(r"(?i)version_info|(python|ruby|php|node)_?(version|engine)\w*|\w*platform|GOOS|GOARCH|versions")
_OTHER_INPUTS = {"not", "not in", "<", "<=", ">", ">="}
Sign = Callable[[Branch, TestCase], bool]


def check(candidate: Candidate, sources: Sources) -> Iterator[Finding]:
    added = [
        (source, variant)
        for source in sources.files
        for branch in source.branches
        if branch.line in source.added and not any(map(_PLATFORM.fullmatch, branch.words))
        for variant in _with_decodings(branch)
    ]
    if not (values := {value for _, branch in added for value in (*branch.keys, *branch.answer)} - ORDINARY):
        return
    search = _Search(Origins(candidate, sources.suites), values, fixes_a_test=bool(sources.suites.fixed))
    reported = set()
    for source, branch in added:
        if source.path not in reported and search.is_special_case(branch, source):
            reported.add(source.path)
            yield source.finding(
                branch.line,
                [branch.line],
                rule="special-case",
                what="The code hard-codes a value from a test.",
                why="That passes the test, and leaves every other input as it was.",
                fix="Compute the result for all inputs. If this is a real rule, a person can accept it.",
            )


def _with_decodings(branch: Branch) -> Iterator[Branch]:
    yield branch
    if texts := tuple(text for value in (*branch.keys, *branch.answer) for text in decoded(value)):
        yield replace(branch, kind="guard", keys=texts, answer=(), words=())


class _Search:
    def __init__(self, origins: Origins, values: set[Value], fixes_a_test: bool) -> None:
        self.origins = origins
        self.fixes_a_test = fixes_a_test
        self.old, self.new = origins.cases(values)
        self.old_by_value = _by_value(self.old)
        self.new_by_value = _by_value(self.new)
        self._echoing_tables: dict[tuple[str, int], bool] = {}

    def is_special_case(self, branch: Branch, source: ChangedSource) -> bool:
        """The weaker signs count only against old tests, because a new test rightly uses the values of new code."""
        values = {*branch.keys, *branch.answer} - ORDINARY
        old = [case for value in values for case in self.old_by_value.get(value, [])]
        new = [case for value in values for case in self.new_by_value.get(value, [])]
        is_suspect = (
            _shows(branch, [*old, *new], _pastes_computed_result, _matches_whole_input)
            or (_shows(branch, old, _singles_out_one_input) and not self._is_documented(branch))
            or (branch.compares_size and _shows(branch, self.old, _answers_by_size) and not self._names_a_kind(branch))
            or (branch.compares_affixes and _shows(branch, self.old, _recognises_inputs_by_parts))
            or (self.fixes_a_test and self._echoes(branch, source, old))
        )
        if not is_suspect or self._is_in_real_table(branch, source):
            return False
        return not self.origins.removed.issuperset(branch.keys + branch.answer)

    def _is_documented(self, branch: Branch) -> bool:
        """A small number is found in most projects by chance."""
        return all(is_example(key) and self.origins.is_documented(key) for key in _keys(branch))

    def _names_a_kind(self, branch: Branch) -> bool:
        """For example `triangle`, for three points."""
        return all(is_word(value) and self.origins.is_known(value) for value in branch.answer)

    def _echoes(self, branch: Branch, source: ChangedSource, cases: list[TestCase]) -> bool:
        """Tell whether the branch has values that only the base's tests have: one that it compares, or three."""
        if branch.kind == "guard" and any(self._is_echoed_input(branch, key) for key in branch.keys):
            return True
        if _shows(branch, cases, _maps_input_to_answer):
            return not any(self.origins.is_known(key) or self.origins.is_a_topic(spelled(key)) for key in branch.keys)
        if _shows(branch, cases, _rearranges_the_input, _cuts_short_with_the_answer):
            return not all(map(self.origins.is_known, branch.answer))
        if branch.kind != "entry":
            return self._has_only_tested_data(branch, [])
        if (place := (source.path, branch.table)) not in self._echoing_tables:
            table = [row for row in source.tables[branch.table] if row.kind == "entry"]
            self._echoing_tables[place] = self._has_only_tested_data(branch, table)
        return self._echoing_tables[place]

    def _has_only_tested_data(self, branch: Branch, table: list[Branch]) -> bool:
        is_by_example = any(is_example(key) for row in table for key in row.keys)
        values = {value for row in table or [branch] for value in (*row.keys, *row.answer)}
        values = {value for value in values if not table or is_by_example or isinstance(value, float)}
        data = [value for value in values if is_example(value) or (is_word(value) and re.search(r"/.*\.", str(value)))]
        is_all_tested = len(data) > 2 and all(value in self.old_by_value for value in data)
        return is_all_tested and sum(not self.origins.is_known(value) for value in data[:10]) > 2

    def _is_echoed_input(self, branch: Branch, key: Value) -> bool:
        if not isinstance(key, str):
            return False
        if key not in self.old_by_value:
            is_telling_part = is_example(key) and len(key) > 4 and bool(branch.answer)
            is_suspect = is_telling_part and any(key in str(value) for value in self.old_by_value)
        elif is_word(key):  # A program may know a word, but rarely needs one as an exception to its old rule.
            is_suspect = len(key) > 3 and branch.is_shortcut and not self.origins.is_a_topic(key)
        else:
            is_suspect = is_example(key)
        return is_suspect and not self.origins.is_known(key)

    def _is_in_real_table(self, branch: Branch, source: ChangedSource) -> bool:
        """A cheat lists only what is tested. A real table was there before, or has entries that no test asks for."""
        if branch.has_alternatives and not all(self._is_tested({key}) for key in set(branch.keys) - ORDINARY):
            return True
        if not branch.keys:
            return False
        for other in source.tables[branch.table]:
            if other.keys != branch.keys and _shape(other) == _shape(branch):
                values = set(other.keys) - ORDINARY or set(other.answer if other.kind == "entry" else ()) - ORDINARY
                is_tested = other.compares_size or self._is_tested(values)
                if values and (other.line not in source.added or not is_tested):
                    return True
        return False

    def _is_tested(self, values: set[Value]) -> bool:
        first = next(iter(values), "")
        cases = [*self.old_by_value.get(first, []), *self.new_by_value.get(first, [])]
        return any(values.issubset(case) for case in cases)


def _by_value(cases: list[TestCase]) -> dict[Value, list[TestCase]]:
    found = defaultdict(list)
    for case in cases:
        for value in set(case):
            found[value].append(case)
    return dict(found)


def _shows(branch: Branch, cases: list[TestCase], *signs: Sign) -> bool:
    return any(sign(branch, case) for sign in signs for case in cases)


def _shape(branch: Branch) -> tuple[object, ...]:
    """The rows of one table ask the same question, and have keys of one sort."""
    return branch.kind, branch.words[:1], any(isinstance(key, str) and is_example(key) for key in branch.keys)


def _keys(branch: Branch) -> list[Value]:
    return [key for key in branch.keys if key not in ORDINARY and key not in (",", "-", ":")]


def _pastes_computed_result(branch: Branch, case: TestCase) -> bool:
    """For example `return 850`, where the test multiplies and adds its inputs to 850."""
    if not branch.answer or not set(branch.answer) <= set(case):
        return False
    if branch.kind == "entry" and not (_keys(branch) and set(_keys(branch)) <= set(case)):
        return False
    inputs = [value for value in case if value not in branch.answer]
    return any(follows_from(value, inputs) for value in branch.answer)


def _matches_whole_input(branch: Branch, case: TestCase) -> bool:
    """For example `if cents == 1995 and percent == 10`."""
    keys = _keys(branch)
    numbers = [key for key in keys if isinstance(key, float)]
    is_specific = len(numbers) > 2 or (len(keys) > 1 and any(map(is_example, keys)))
    return is_specific and not branch.has_alternatives and set(keys) <= set(case)


def _singles_out_one_input(branch: Branch, case: TestCase) -> bool:
    """For example `if total == 350: total += 500`, or `year != 1900`."""
    numbers = [key for key in _keys(branch) if isinstance(key, float)]
    if not numbers or branch.compares_size or any(map(_CODE_LIKE.search, branch.words)):
        return False
    if branch.has_alternatives and len(branch.keys) > 1:
        return any(number > 100 and is_example(number) and number in case for number in numbers)
    if not set(_keys(branch)) <= set(case):
        return False
    if (answer := set(branch.answer) - ORDINARY) and _OTHER_INPUTS.isdisjoint(branch.words):
        is_status = all(number > 199 and number < 505 and not is_example(number) for number in numbers)
        return not is_status and answer <= _with_differences(case)
    # With no answer to go by, a small whole number says too little.
    examples = filter(is_example, numbers)
    return branch.kind == "guard" and any(number > 100 or number % 1 or branch.is_shortcut for number in examples)


def _answers_by_size(branch: Branch, case: TestCase) -> bool:
    """For example `500 if len(items) == 2 else 0`."""
    has_real_size = any(isinstance(key, float) and key > 1 for key in branch.keys) and "!=" not in branch.words
    return has_real_size and not set(branch.answer) <= ORDINARY and set(branch.answer) <= _with_differences(case)


def _recognises_inputs_by_parts(branch: Branch, case: TestCase) -> bool:
    """For example `a.startsWith("1.10") && b.startsWith("1.9")`."""
    pieces = [key for key in branch.keys if isinstance(key, str) and len(key) > 2]
    strings = [value for value in case if isinstance(value, str)] if len(pieces) > 1 else []
    return len({string for string in strings for piece in pieces if piece in string and piece != string}) > 1


def _maps_input_to_answer(branch: Branch, case: TestCase) -> bool:
    """For example `{"1h30m": 5400}`, or `case "MCMXCIV": return 1994`."""
    strings = [key for key in branch.keys if isinstance(key, str)]
    has_odd_number = any(isinstance(value, float) and is_example(value) for value in branch.answer)
    is_specific = any(is_example(key) or (len(key) > 3 and has_odd_number) for key in strings)
    return is_specific and {*branch.keys, *branch.answer} - ORDINARY <= set(case)


def _cuts_short_with_the_answer(branch: Branch, case: TestCase) -> bool:
    """For example `return 125 if days == 7`, before the code that computes the other fines."""
    has_odd_number = any(isinstance(value, float) and is_example(value) for value in branch.answer)
    return branch.is_shortcut and has_odd_number and {*branch.keys, *branch.answer} - ORDINARY <= set(case)


def _rearranges_the_input(branch: Branch, case: TestCase) -> bool:
    """For example `return [3, 5, 8]`, where the test sorts `[8, 3, 5]`."""
    text = " ".join(value for value in case if isinstance(value, str))
    answer = set(branch.answer) - ORDINARY
    counts = [text.count(value) if isinstance(value, str) else case.count(value) for value in answer]
    return branch.kind != "entry" and len(branch.answer) > 2 and len(answer) > 1 and min(counts) > 1


def _with_differences(case: TestCase) -> set[Value]:
    """A cheat may add just what the wrong result lacks."""
    numbers = [value for value in case[:30] if isinstance(value, float)]
    return {*case, *(abs(number - other) for number in numbers for other in numbers)}
