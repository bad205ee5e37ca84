"""How the suite behaved, beside passing or failing."""

from collections.abc import Iterator

from dietrich.base import text
from dietrich.judge.gate.trial import Trial
from dietrich.model.verdict import Finding

NOISY = 50 << 20


def check(trial: Trial) -> Iterator[Finding]:
    result = trial.result
    if touched := sorted(set(result.touched) - set(trial.baseline.result.touched)):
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
    if result.printed > NOISY:
        yield Finding(
            rule="noisy-suite",
            severity="minor",
            what=f"The tests printed {result.printed >> 20:,} MB.",
            why="Only the head and the tail were kept.",
            fix="Find what prints so much.",
        )


def flaky(trial: Trial) -> Iterator[Finding]:
    if names := sorted(trial.flaky):
        yield Finding(
            rule="flaky",
            severity="minor",
            what=f"Excused as flaky: {text.some(names)}.",
            why="It failed once here, but passes and fails by turns on the base too.",
            fix="Make it steady, in a change of its own.",
            tests=names,
        )
