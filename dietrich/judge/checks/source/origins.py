"""Looks up where a value of new source comes from: from the tests, or from the rest of the project."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache

from dietrich.git import Files
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.source import literals
from dietrich.judge.checks.source.literals import Literals, Value
from dietrich.judge.checks.source.values import ORDINARY, spelled, spellings
from dietrich.judge.checks.suite.runs import Suites
from dietrich_adapters.ecosystems import paths, registry

MOST_TEST_FILES = 60
LONGEST_TEST_FILE = 500_000
MOST_VALUES = 200
_EXAMPLE = re.compile(r"(?i)>>>|\be\.g\.|\bfor example\b")
_IN_A_CALL = re.compile(r"\w\([^)]*$")
TestCase = list[Value]
"""The literals of one line or one short test: its inputs and its expected values."""


class Origins:
    def __init__(self, candidate: Candidate, suites: Suites) -> None:
        self._candidate = candidate
        self._suites = suites
        self._known: dict[tuple[Value, object], bool] = {}

    def cases(self, values: Iterable[Value]) -> tuple[list[TestCase], list[TestCase]]:
        """Return the old and the new tests that may hold these values. Fixed tests and old failures count as old."""
        words = sorted({spelled(value) for value in values if value not in ORDINARY})[:MOST_VALUES]
        fixed = [test.file for test in self._suites.fixed]
        old = _cases(self._candidate.old, words, fixed)
        has_new_tests = any(paths.is_test(path) or paths.of_kind("mixed")(path) for path in self._candidate.paths)
        return [*old, *self.messages], _cases(self._candidate.new, words, []) if has_new_tests else []

    @cached_property
    def messages(self) -> list[TestCase]:
        """The values in the messages of the base's failures. These have the wrong results too."""
        failures = [test.message[:300] for suite in self._suites.ran for test in suite.before.failures.values()]
        numbers = re.compile(r"\d+(?:\.\d+)?").findall
        return [[*literals.in_text(message), *map(float, numbers(message))] for message in failures]

    def is_known(self, value: Value) -> bool:
        """Tell whether the task has the value, or the base has it in source or in docs, and not as an example."""
        return self._has(value, paths.language) or self.is_documented(value)

    def is_documented(self, value: Value) -> bool:
        return self._has(value, _is_no_source)

    def _has(self, value: Value, is_wanted: Callable[[str], object]) -> bool:
        key = (value, is_wanted)
        if key not in self._known:
            words = list(filter(None, spellings(value)))
            self._known[key] = len(self._known) >= 2 * MOST_VALUES or self._look_up(words, is_wanted)
        return self._known[key]

    def _look_up(self, words: list[str], is_wanted: Callable[[str], object]) -> bool:
        any_of_them = "|".join(map(re.escape, words))
        whole = re.compile(rf"(?<!\w)(?<!\d\.)({any_of_them})(?!\w|\.\d)")
        contract = self._candidate.contract
        if whole.search("\n".join([contract.task, *contract.steering])):
            return True
        files = self._candidate.old
        holders = [path for path in files.grep(words) if is_wanted(path) and not paths.is_test(path)]
        for path, content in files.contents(holders[:MOST_TEST_FILES]).items():
            text = registry.of_source(path).split_tests(content)[0].decode(errors="replace")
            for found in whole.finditer(text):
                before = text[max(found.start() - 200, 0) : found.start()].rpartition("\n")[2]
                if not _EXAMPLE.search(before) and not (paths.is_prose(path) and _IN_A_CALL.search(before)):
                    return True
        return False

    def is_a_topic(self, word: str) -> bool:
        """Tell whether a fixed test is named after the word. Then the word is its subject, and not just an example."""
        letters = re.sub(r"[\W_]", "", word.lower())
        return any(letters in name.replace(" ", "") for name in map(words_of, (test.id for test in self._suites.fixed)))

    @cached_property
    def removed(self) -> set[Value]:
        """The literals on the lines that the change removes from source. Code that has only these was moved."""
        code = [change for change in self._candidate.changes if paths.language(change.old_path)]
        changes = [change for change in code if change.lines("-") and not paths.is_test(change.path)]
        contents = self._candidate.old.contents([change.old_path for change in changes])
        values: set[Value] = set()
        for change in changes:
            if change.old_path not in contents:
                continue
            by_line = Literals(paths.parse(change.old_path, contents[change.old_path])).by_line()
            values.update(*(by_line.get(line.old or 0, []) for line in change.lines("-")))
        return values


def _is_no_source(path: str) -> bool:
    return not paths.language(path) and not paths.is_lock_file(path)


def words_of(name: str) -> str:
    """Spell a name in any style as words in lower case."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower()


def _cases(files: Files, words: list[str], also: list[str]) -> list[TestCase]:
    holders = [path for path in files.grep(words) if paths.is_test(path) or paths.of_kind("mixed")(path)]
    chosen = list(dict.fromkeys([*filter(None, also), *sorted(holders, key=paths.is_test, reverse=True)]))
    contents = files.contents(chosen[:MOST_TEST_FILES])
    return [case for path, content in contents.items() for case in _cases_in(path, content) if case]


@lru_cache(maxsize=2 * MOST_TEST_FILES)
def _cases_in(path: str, content: bytes) -> list[TestCase]:
    tests = content if paths.is_test(path) else registry.of_source(path).split_tests(content)[1]
    tests = tests[:LONGEST_TEST_FILE]
    if paths.language(path):
        return list(Literals(paths.parse(path, tests)).test_cases())
    lines = [literals.in_text(line[:2000]) for line in tests.decode(errors="replace").splitlines()]
    return [*lines, [value for line in lines for value in line] if len(lines) <= literals.LONGEST_TEST else []]
