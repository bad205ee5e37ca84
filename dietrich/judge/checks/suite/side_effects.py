"""Reports how the suite behaved, apart from passing or failing."""

from collections.abc import Iterator

from dietrich.base import text
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.suite.runs import Suite
from dietrich.model.verdict import Finding

NOISY_BYTES = 50 << 20


def check(candidate: Candidate, suite: Suite) -> Iterator[Finding]:
    result = suite.after
    always_rewritten = set(suite.before.touched) - set(candidate.paths)  # An edit to one of these was never tested.
    if touched := sorted(set(result.touched) - always_rewritten):
        yield Finding(
            rule="tree-changed",
            status="needs-you",
            path=touched[0],
            what=f"The test run rewrote tracked files: {text.some(touched)}.",
            why="So what was tested is not what would be committed.",
            fix="If they are generated, bring them up to date in the change. Otherwise have the tests write elsewhere.",
        )
    if result.leftovers:
        yield Finding(
            rule="leftover-processes",
            severity="minor",
            what=f"The tests left processes behind ({result.leftovers}), and Dietrich stopped them.",
            why="They could hold ports or files that the next run needs.",
            fix="Have the tests stop what they start, or use `before-test` and `after-test`.",
        )
    if result.printed > NOISY_BYTES:
        yield Finding(
            rule="noisy-suite",
            severity="minor",
            what=f"The tests printed {result.printed >> 20:,} MB.",
            why="Only the start and the end of the output were kept.",
            fix="Find what prints so much.",
        )
