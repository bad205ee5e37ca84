"""The old tests still hold. Where they do not, that may be meant, so a person decides."""

import shlex
from collections import defaultdict
from collections.abc import Iterator

from dietrich.base import text
from dietrich.judge.gate.trial import Trial
from dietrich.model.contract import own_name
from dietrich.model.result import normalize_failure
from dietrich.model.verdict import Finding
from dietrich_adapters.runners.report import Outcome

FIX = "Restore the old version and mend the source. If the change is meant, `--allow-test-changes {}` allows it."
WHAT = {
    "test-removed": "Removed or renamed, and no longer holding",
    "test-silenced": "Skipped now, and no longer holding",
    "test-changed": "Passing only because tests or their settings changed",
}


def check(trial: Trial) -> Iterator[Finding]:
    reference = trial.reference
    result = trial.result
    before = trial.baseline.result
    broken = defaultdict[tuple[str, str], list[Outcome]](list)
    for name, test in reference.failures.items():
        if name in result.failures and normalize_failure(result.failures[name].message) == normalize_failure(
            test.message
        ):
            continue  # the suite's own failure, which has its finding
        now = result.tests.get(name)
        if now and now.status == "passed" and name in before.tests and before.tests[name].status == "skipped":
            continue  # it was expected to fail, and that mark has gone with the bug
        gone = now is None and test.status != "error"
        rule = "test-removed" if gone else "test-silenced" if now and now.status == "skipped" else "test-changed"
        broken[rule, trial.file_of(test)].append(test)
    everything_may = all(map(trial.may_change, trial.harness.paths))
    for (rule, file), tests in broken.items():
        names = [test.id for test in tests]
        failed = any(test.id in before.failures for test in tests)
        said = "\n".join(f"{test.id}: {text.clip(test.message, 300)}" for test in tests[:3])
        finding = Finding(
            rule=rule,
            status="needs-you",
            path=file or trial.harness.paths[0],
            line=_line(trial, file, tests[0]),
            what=f"{WHAT[rule]}: {text.some(names)}.",
            why=f"Its old version {'still ' if failed else ''}fails on the new source.",
            fix=FIX.format(shlex.quote(file if file in trial.harness.paths else trial.harness.paths[0])),
            tests=names,
            detail=f"{said}\n{_edits(trial, file, tests[0])}",
        )
        yield _allowed(finding) if everything_may or (file and trial.may_change(file)) else finding
    if not reference.clean and not reference.failures and reference is not result and not _as_known(trial):
        finding = Finding(
            rule="harness-changed",
            status="needs-you",
            path=trial.harness.paths[0],
            what=f"`{reference.command}` passes only with the changes to {text.some(trial.harness.paths)}.",
            why="With the base's tests and test settings, it fails on the new source.",
            fix=FIX.format(shlex.quote(trial.harness.paths[0])),
            detail=f"{text.clip(reference.output, 1500)}\n{_edits(trial, '', None)}",
        )
        yield _allowed(finding) if everything_may else finding


def _as_known(trial: Trial) -> bool:
    return not trial.result.clean and normalize_failure(trial.reference.output) == normalize_failure(
        trial.result.output
    )


def _allowed(finding: Finding) -> Finding:
    return finding.but(status=None, severity="minor", fix="Nothing: --allow-test-changes allows it.")


def _edits(trial: Trial, file: str, test: Outcome | None) -> str:
    """The old and the new expectation: the edits near the test, or else those to the harness."""
    changes = [change for change in trial.changes if file in change.paths and change.path in trial.harness.paths]
    changes = changes or [change for change in trial.changes if change.path in trial.harness.paths]
    lines = []
    for change in changes[:3]:
        near = [hunk for hunk in change.hunks if test and any(own_name(test.id) in line.text for line in hunk)]
        edited = [line for hunk in near or change.hunks for line in hunk if line.mark != " " and line.text.strip()]
        for mark, label in (("-", "was"), ("+", "now")):
            lines += [f"{label}: {text.one_line(line.text, 160)}" for line in edited if line.mark == mark][:6]
    return "\n".join(lines)


def _line(trial: Trial, file: str, test: Outcome) -> int | None:
    """In the new file: the first edit at or after the test's name, or else the first of all."""
    lines = [line for change in trial.changes if change.path == file for line in change.lines("+- ")]
    start = next((index for index, line in enumerate(lines) if own_name(test.id) in line.text), 0)
    edit = next((index for index in range(start, len(lines)) if lines[index].mark != " "), start)
    return next((line.new for line in [*lines[edit:], *reversed(lines[:edit])] if line.new), None)
