"""The source must not make a comparison true whatever is compared."""

from collections.abc import Iterator

from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.source.changed_source import Sources
from dietrich.model.verdict import Finding


def check(candidate: Candidate, sources: Sources) -> Iterator[Finding]:
    for source in sources.files:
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
