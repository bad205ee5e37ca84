"""Names what passing suites say nothing about: source that none of them covers, and tests that may not have run."""

from collections.abc import Iterator

from dietrich.base import text
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.suite import selection
from dietrich.judge.checks.suite.runs import Suite, Suites
from dietrich.model.verdict import Finding, NotChecked
from dietrich_adapters import secrets
from dietrich_adapters.ecosystems import paths, registry
from dietrich_adapters.ecosystems.files import is_auxiliary, is_below


def check(candidate: Candidate, suites: Suites) -> Iterator[Finding]:
    if suites.errors or not suites.ran:
        return
    if tested := [suite for suite in suites.ran if not suite.baseline.no_tests]:
        yield from _uncovered(candidate, tested, suites.ran)
    else:
        yield from _without_any_tests(candidate, suites.ran)


def _uncovered(candidate: Candidate, tested: list[Suite], suites: list[Suite]) -> Iterator[Finding]:
    present = [change.path for change in candidate.changes if change.new]
    source = [path for path in present if paths.language(path) and paths.is_product(path)]
    is_inside = {path: any(is_below(path, suite.baseline.folder) for suite in tested) for path in source}
    outside = [path for path in source if not is_inside[path]]
    # The rule for builds names the native files.
    inside = [path for path in source if is_inside[path] and not paths.is_native(path)]
    if outside:
        yield _untested_source(outside)
    if uncovered := [path for path in inside if not selection.suites_for(path, suites)]:
        yield Finding(
            rule="uncovered-source",
            severity="minor",
            path=uncovered[0],
            what=f"No suite of its own covers this: {text.some(uncovered)}.",
            why="The suites that ran are for another language or another part of the repository.",
            fix="If it has tests, add their command under `[checks]` in .dietrich.toml.",
        )


def _untested_source(source: list[str]) -> Finding:
    return Finding(
        rule="untested-source",
        status="needs-you",
        path=source[0],
        what=f"Source changed where the base has no tests: {text.some(source)}.",
        why="Nothing shows that it still does what it did.",
        fix="First commit tests for what the code does today, and leave the source alone until then.",
    )


def _without_any_tests(candidate: Candidate, suites: list[Suite]) -> Iterator[Finding]:
    result = suites[0].after
    source = [path for path in candidate.paths if not paths.is_test(path) and not paths.is_prose(path)]
    source.sort(key=lambda path: not paths.language(path))
    if source and not candidate.old.paths:
        yield Finding(
            rule="untested-source",
            status="needs-you",
            what="There is nothing before this change to compare it with.",
            why="So no earlier test covers the source.",
            fix="No fix is needed if this is the project's first commit.",
        )
    elif source:
        yield _untested_source(source)
    elif not any(suite.after.ran_tests or suite.after.failures for suite in suites):
        yield Finding(
            rule="no-tests",
            status="needs-you",
            what=f"`{result.command}` ran no test.",
            why="Green needs at least one test that passes.",
            fix="Add tests that this command finds.",
            detail=text.clip(result.output, 1000),
        )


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
