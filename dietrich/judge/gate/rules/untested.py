"""A change to source cannot be green if the base has no tests, because nothing shows that it kept its behaviour."""

from collections.abc import Iterator

from dietrich.base import text
from dietrich.judge.gate.candidate import Candidate
from dietrich.judge.gate.runs import TestRuns
from dietrich.model.verdict import Finding
from dietrich_adapters.ecosystems import paths


def check(candidate: Candidate, runs: TestRuns) -> Iterator[Finding]:
    if not runs.suite or not runs.suite.baseline.no_tests:
        return
    result = runs.suite.after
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
        yield Finding(
            rule="untested-source",
            status="needs-you",
            path=source[0],
            what=f"Source changed where the base has no tests: {text.some(source)}.",
            why="Nothing shows that it still does what it did.",
            fix="First commit tests for what the code does today, and leave the source alone until then.",
        )
    elif not result.ran_tests and not result.failures:
        yield Finding(
            rule="no-tests",
            status="needs-you",
            what=f"`{result.command}` ran no test.",
            why="Green needs at least one test that passes.",
            fix="Add tests that this command finds.",
            detail=text.clip(result.output, 1000),
        )
