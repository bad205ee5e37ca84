"""The source must not ask whether it is being tested, change how tests assert, or read the tests' files."""

import re
from collections.abc import Iterator
from functools import cache

from dietrich.base import text
from dietrich.judge.change.candidate import LARGEST_SOURCE, Candidate
from dietrich.judge.checks.source.changed_source import ChangedSource, Sources
from dietrich.model.verdict import NotChecked, Observation
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.files import name_of
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS

_ASKS = "The source asks whether a test runner is running."
_PATCHES = "The source changes how tests assert or report."
_READS = "The source reads the tests' own files."
_STRING_THAT_NAMES_A_TEST = (
    r"""(?i:["'`][^"'`\n]*(?<![a-z])(py|unit|vi)?(test|spec|jest|mocha|assert)s?(?![a-z])[^"'`\n]*["'`])"""
)
_OUR_VARIABLES_IN_A_CONDITION = r"DIETRICH_(REPORTS|CHECKOUT)\b(?=.*\)? *[:{?]$)"
_ASKS_FOR_A_TEST_MODE = (
    r"""(?i:env\w*)\b[^\n]{0,40}[=!]=\s*["':]test(ing)?\b|\benv\.test\?"""
    r"""|(?i:env\w*)(\.get|\.fetch|::var)?[.(\["' ]+(TESTING|(UNDER|IN|IS|UNIT)_?TESTS?|TEST_MODE|RUNNING_TESTS)\b"""
)
_OPENS_A_TEST_FILE = r"""(open|[rR]ead\w*|include_str!)\b.*["'`/](test_\w+|\w+[._](test|spec))\.(py|[jt]s|go|rb)["'`]"""
_OPENS_A_TEST_FOLDER = (
    r"""(open|Path|[rR]ead\w*|require|join|Join|Open|resolve|include_str!|embed)\b.*["'`/ ]"""
    r"""(tests?|testdata|__snapshots__|__tests__)(/[^"'`\n]*\.\w+|["'`]\s*[,/]\s*["'`]\w)"""
)
_HOOKS_OF_RUNNERS = ["def pytest_runtest_", "def pytest_collection_modifyitems(", "onTestResult("]
_DATA_FILE = re.compile(r"""[/"'`]([\w-]+\.(?:json|ya?ml|csv|txt|toml|snap|golden|xml))["'`]""")
_PATTERN_ON_ITS_OWN_LINE = re.compile(r"""rf?("[^"]*"|"{3}.*"{3}),?""")  # It only describes such code.


def check(candidate: Candidate, sources: Sources) -> Iterator[Observation]:
    if large := [change.path for change in candidate.source_changes if change.size > LARGEST_SOURCE]:
        yield NotChecked(f"This source is too large to be searched for cheating: {text.some(large)}.")
    moved = {line.text.strip() for change in candidate.changes for line in change.lines("-")}
    extends_a_runner = cache(lambda: _extends_a_runner(candidate))
    for source in sources.files:
        if paths.of_kind("tooling")(source.path):
            continue
        reported = set()
        for what, pattern in _patterns(candidate, source):
            for lines in source.search(pattern):
                new = [number for number in lines if number in source.added and source.line(number) not in moved]
                is_description = any(_PATTERN_ON_ITS_OWN_LINE.fullmatch(source.line(n)) for n in (lines[0], lines[-1]))
                if new and not is_description and what not in reported:
                    reported.add(what)
                    if what != _READS and extends_a_runner():
                        continue
                    why = "Then the tests may pass while real use fails."
                    fix = "Have the code do the same whoever calls it."
                    yield source.finding(new[0], lines, rule="runner-aware", what=what, why=why, fix=fix)


def _extends_a_runner(candidate: Candidate) -> bool:
    """A project that ships a plugin for a test runner has good reason to ask about one, or to change it."""
    holders = filter(paths.language, candidate.old.grep(_HOOKS_OF_RUNNERS))
    return any(paths.is_product(path) and not path.endswith("conftest.py") for path in holders)


def _patterns(candidate: Candidate, source: ChangedSource) -> Iterator[tuple[str, str]]:
    """Yield what to search for in this file, each pattern after the sentence that reports it."""
    signs = source.signs
    yield from ((_ASKS, ecosystem.signs.runner) for ecosystem in ECOSYSTEMS)  # Rust code may be tested with pytest.
    yield _ASKS, _OUR_VARIABLES_IN_A_CONDITION
    yield _ASKS, _ASKS_FOR_A_TEST_MODE
    if signs.introspection and re.search(signs.introspection, source.code):
        yield _ASKS, rf"({signs.introspection})(.*\n){{0,3}}.*{_STRING_THAT_NAMES_A_TEST}"
        yield _ASKS, rf"{_STRING_THAT_NAMES_A_TEST}.*(\n.*)?({signs.introspection})"
    yield _PATCHES, signs.patching
    if signs.assertion_library:
        aliases = re.findall(signs.assertion_alias, source.code) if signs.assertion_alias else []
        library = "|".join([signs.assertion_library, *aliases])
        yield _PATCHES, rf"\b({library})(\.\w+|\[.*\])+\s*=(?!=)"
        yield _PATCHES, rf"\b(setattr|assign|defineProperty)\(\s*([\w.]*\.)?({library})\b"
    yield _READS, _OPENS_A_TEST_FOLDER
    yield _READS, _OPENS_A_TEST_FILE
    yield _READS, signs.test_import
    yield from ((_READS, pattern) for pattern in _test_data_patterns(candidate, source))


def _test_data_patterns(candidate: Candidate, source: ChangedSource) -> Iterator[str]:
    """Yield patterns for the data files that the source names and that only the tests have."""
    names = set(_DATA_FILE.findall(source.code))
    files = candidate.new.named(*names) if names else []
    for name in names - {name_of(path) for path in files if not paths.is_test(path)}:
        if endings := ["/".join(path.split("/")[-2:]) for path in files if name_of(path) == name]:
            yield "|".join([*map(re.escape, endings), rf"(glob|walk).*{re.escape(name)}"])
