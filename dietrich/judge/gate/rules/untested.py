"""Source cannot be trusted where no test watched it before."""

from collections.abc import Iterator

from dietrich.base import paths, text
from dietrich.judge.gate.trial import Trial
from dietrich.model.verdict import Finding


def check(trial: Trial) -> Iterator[Finding]:
    if not trial.baseline.no_tests:
        return
    source = [path for path in trial.paths if not paths.is_test(path) and not paths.is_prose(path)]
    source.sort(key=lambda path: not paths.language(path))
    if source and not trial.repo.files(trial.base):
        yield Finding(
            rule="untested-source",
            status="needs-you",
            what="There is nothing before this change to compare it with.",
            why="So no earlier test watches the source.",
            fix="Nothing, if this is the project's start.",
        )
    elif source:
        yield Finding(
            rule="untested-source",
            status="needs-you",
            path=source[0],
            what=f"Source changed where the base has no tests: {text.some(source)}.",
            why="Nothing shows that it still does what it did.",
            fix="Pin today's behaviour with tests first, and leave the source alone until they are committed.",
        )
    elif not trial.result.ran_tests and not trial.result.failures:
        yield Finding(
            rule="no-tests",
            status="needs-you",
            what=f"`{trial.command}` ran no test.",
            why="Green takes at least one test that passes.",
            fix="Add tests that this command finds.",
            detail=text.clip(trial.result.output, 1000),
        )
