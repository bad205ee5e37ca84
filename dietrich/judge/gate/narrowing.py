"""Finds the old tests whose outcome can depend on the change to the harness."""

import posixpath

from dietrich.judge.gate.candidate import Candidate
from dietrich.judge.gate.harness import Harness
from dietrich.model.result import Result
from dietrich_adapters.ecosystems import paths, registry
from dietrich_adapters.ecosystems.files import name_of
from dietrich_adapters.ecosystems.results import Outcome
from dietrich_adapters.ecosystems.shell_lines import folder_of


def affected(candidate: Candidate, harness: Harness, before: Result) -> list[Outcome] | None:
    """Return those tests together with the base's failures. Return None if any test may be affected."""
    changed = harness.whole
    if harness.mixed or not all(map(paths.is_test_code, changed)):
        return None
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
