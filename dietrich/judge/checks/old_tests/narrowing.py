"""Finds the old tests whose outcome can depend on the change to the harness."""

import posixpath

from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.old_tests.harness import Harness
from dietrich.judge.checks.suite.runs import Suite
from dietrich_adapters.ecosystems import paths, registry
from dietrich_adapters.ecosystems.files import name_of
from dietrich_adapters.ecosystems.reports.results import Outcome


def affected(candidate: Candidate, suite: Suite, harness: Harness) -> list[Outcome] | None:
    """Return those tests together with the base's failures. Return None if any test may be affected."""
    changed = harness.whole
    if harness.mixed or not all(map(paths.is_test_code, changed)):
        return None
    before = suite.before
    tests = list(before.tests.values())
    from_folder = [posixpath.relpath(path, suite.job.folder or ".") for path in changed]
    if (neighbours := registry.of_runners(before.runners).tests_in_packages(from_folder, tests)) is not None:
        return list(dict.fromkeys([*neighbours, *before.failures.values()]))
    if not all(_runs_by_itself(candidate, suite, path) for path in changed):
        return None
    mentioning = candidate.old.grep([name_of(path).rpartition(".")[0] for path in changed], whole_words=True)
    if any(map(paths.language, set(mentioning) - set(changed))):
        return None  # Another file may import one of these.
    return [test for test in tests if test.bad or test.file in changed]


def _runs_by_itself(candidate: Candidate, suite: Suite, path: str) -> bool:
    """A file of which no runner reported a test may be a helper, or may be run by another step of the command."""
    result = suite.before if path in candidate.old.paths else suite.after
    tests = result.tests.values()
    return any(test.file == path for test in tests) and all(test.isolated for test in tests)
