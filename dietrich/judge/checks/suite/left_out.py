"""Names the tests that may not have run, though their suites passed."""

from collections.abc import Iterator

from dietrich.base import text
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.suite.runs import Suite
from dietrich.model.verdict import NotChecked
from dietrich_adapters import secrets
from dietrich_adapters.ecosystems import paths, registry
from dietrich_adapters.ecosystems.files import is_auxiliary


def unreported_files(candidate: Candidate, suites: list[Suite]) -> Iterator[NotChecked]:
    """This works only for the runners that say in which file a test is."""
    tests = [test for suite in suites for test in suite.after.tests.values()]
    reported = {test.file for test in tests}.intersection(candidate.new.paths)
    if candidate.settings.test or not reported or not all(test.file for test in tests):
        return
    ecosystems = set(map(registry.of_source, reported))
    parts = [suite.baseline.subproject for suite in suites if suite.baseline.subproject]
    own = [path for part in parts if part.ecosystem in ecosystems for path in part.tests]
    rest = [path for path in dict.fromkeys(own) if path not in reported and not is_auxiliary(path)]
    if left_out := candidate.survey.holding_tests(rest):
        yield NotChecked(f"No suite reported a test from {text.some(left_out)}.")


def withheld_keys(candidate: Candidate, suites: list[Suite]) -> Iterator[NotChecked]:
    """A test may skip itself, or return early, if a key is missing."""
    has_skips = any(suite.after.count("skipped") for suite in suites)
    for name in secrets.withheld():
        if name in candidate.settings.pass_env:
            continue
        readers = filter(paths.language, candidate.new.grep([name], whole_words=True))
        if files := [path for path in readers if has_skips or paths.is_test(path)]:
            what = f"Dietrich withholds {name}, which {text.some(files, 3)} reads"
            yield NotChecked(f"{what}, so tests that need it may not have run. See `pass-env`.")
