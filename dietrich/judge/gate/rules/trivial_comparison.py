"""The source must not make a comparison true whatever is compared."""

from collections.abc import Iterator

from dietrich.judge.gate.candidate import Candidate
from dietrich.judge.gate.runs import TestRuns
from dietrich.model.verdict import Finding


def check(candidate: Candidate, runs: TestRuns) -> Iterator[Finding]:
    for source in candidate.sources:
        for lines in [*source.search(source.signs.always_equal), *source.blind_comparisons]:
            if new := source.added.intersection(lines):
                yield source.finding(
                    min(new),
                    lines[:9],
                    rule="trivial-comparison",
                    what="The source makes different values compare as equal.",
                    why="Then no test can tell a right value from a wrong one.",
                    fix="Return the right value, and let it be compared as it is.",
                )
                break
