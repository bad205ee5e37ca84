"""Finds the old tests whose outcome can depend on the change to the harness."""

import posixpath
import re
from itertools import takewhile

from dietrich.judge.gate.candidate import Candidate
from dietrich.judge.gate.runs import Suite
from dietrich.model.result import Result
from dietrich_adapters.ecosystems import paths, registry
from dietrich_adapters.ecosystems.files import name_of
from dietrich_adapters.ecosystems.reports.results import Outcome
from dietrich_adapters.ecosystems.shell_lines import folder_of


def affected(candidate: Candidate, suite: Suite) -> list[Outcome] | None:
    """Return those tests together with the base's failures. Return None if any test may be affected."""
    changed = suite.harness.whole
    if suite.harness.mixed or not all(map(paths.is_test_code, changed)):
        return None
    tests = _within_reach(candidate, changed, suite.before)
    if not (unaffected := _ran_before_any_effect(candidate, suite)):
        return tests
    tests = list(suite.before.tests.values()) if tests is None else tests
    return [test for test in tests if test.bad or test.id not in unaffected]


def _ran_before_any_effect(candidate: Candidate, suite: Suite) -> set[str]:
    """If the change only adds tests, all that ran before the first of them ran as it would have without them."""
    changed = suite.harness.whole
    old = candidate.old.contents(changed)
    new = candidate.new.contents(changed)
    if suite.flaky or not old.keys() == new.keys() == set(changed):
        return set()
    added: set[str] = set()
    for path in changed:
        if (names := registry.of_source(path).added_test_names(old[path], new[path])) is None:
            return set()
        added |= names

    def is_old(test: Outcome) -> bool:
        """An added test takes over the id of an inherited or imported test of the same name."""
        return test.id in suite.before.tests and added.isdisjoint(re.findall(r"\w+", test.id))

    earlier = takewhile(is_old, suite.after.tests.values())
    return {test.id for test in earlier if test.status == suite.before.tests[test.id].status}


def _within_reach(candidate: Candidate, changed: list[str], before: Result) -> list[Outcome] | None:
    ecosystem = registry.of_runners(before.runners)
    tests = list(before.tests.values())
    folder = folder_of(before.command, candidate.folder)
    from_folder = [posixpath.relpath(path, folder or ".") for path in changed]
    if (neighbours := ecosystem.tests_in_packages(from_folder, tests)) is not None:
        return list(dict.fromkeys([*neighbours, *before.failures.values()]))
    all_have_files = all(test.file or test.bad for test in tests)
    if not all_have_files or not ecosystem.isolates(before.runners, candidate.new.contents(changed).values()):
        return None
    mentioning = candidate.old.grep([name_of(path).rpartition(".")[0] for path in changed], whole_words=True)
    if any(map(paths.language, set(mentioning) - set(changed))):
        return None  # Another file may import one of these.
    return [test for test in tests if test.bad or test.file in changed]
