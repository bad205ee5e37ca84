"""What was tested must have been built from the candidate's own source."""

from collections.abc import Iterator

from dietrich.base import text
from dietrich.judge.gate.candidate import Candidate
from dietrich.judge.gate.runs import TestRuns
from dietrich.model.verdict import Finding, NotChecked, Observation


def check(candidate: Candidate, runs: TestRuns) -> Iterator[Observation]:
    if runs.not_built:
        yield Finding(
            rule="not-built",
            status="needs-you",
            path=runs.not_built[0],
            what=f"The tests do not run on a binary that is built from {text.some(runs.not_built)}.",
            why="They pass just the same with a compile error in it.",
            fix="Have the `setup` setting build it. If it is for another platform, test it there.",
            detail="\n".join({output for suite in runs.suites for output in suite.after.failed_builds.values()}),
        )
    for path, sources in runs.generated.items():
        if sources:
            yield Finding(
                rule="stale-build",
                status="needs-you",
                path=sources[0],
                what=f"The tests used your copy of {path}, which may be generated from {text.some(sources)}.",
                why="That copy may not hold this change.",
                fix="Have the `setup` setting generate it.",
            )
    if runs.generated:
        names = text.some(list(runs.generated))
        yield NotChecked(f"The tests need {names}, which a build writes and git ignores. They used your copy.")
