"""New tests prove something: without the change to the source, they fail."""

from collections.abc import Iterator

from dietrich.base import paths, text
from dietrich.judge.gate.trial import Trial
from dietrich.model.verdict import Finding
from dietrich.workspace import Result
from dietrich_adapters.runners.report import Outcome, Selection


def check(trial: Trial) -> Iterator[Finding]:
    if all(path in trial.harness.whole or not paths.language(path) for path in trial.paths):
        return
    before = trial.baseline.result
    result = trial.result
    passing = [test for test in result.tests.values() if test.status == "passed" and test.id not in trial.flaky]
    proven = [test.id for test in passing if test.id in before.failures]
    if proven:
        trial.evidence.append(f"Failed before the change, and passes now: {text.some(proven, 3)}.")
    new = [test for test in passing if test.id not in before.tests]
    edited = [test for test in passing if test.id in before.tests and test.id in trial.reference.failures]
    if trial.settings.require_proof:  # a new assertion in an old test counts too
        edited = [test for test in passing if test.id in before.tests and trial.file_of(test) in trial.harness.paths]
    if (tests := new + edited) or (trial.harness.paths and not result.runners):
        without = trial.workspace.run(trial.harness.new_tests_on_old_source(), trial.command, Selection.of(tests))
        proven += _report(trial, without, tests, set(new))
    if trial.settings.require_proof and not proven and (before.clean or before.failures or not result.clean):
        yield Finding(
            rule="no-proof",
            status="red",
            what="No test fails without this change to the source.",
            why="`require-proof` asks for a test that goes from failing to passing.",
            fix="Add a test that shows what the change mends or adds.",
        )


def _report(trial: Trial, without: Result, tests: list[Outcome], new: set[Outcome]) -> list[str]:
    """Say how the tests fare on the old source, and give those that fail there."""
    if not trial.result.runners:
        trial.evidence.append(f"On the old source, the new tests {'pass too' if without.clean else 'fail'}.")
        return [] if without.clean else [without.command]
    kinds: dict[str, list[str]] = {}
    for test in tests:
        found = without.tests.get(test.id)
        if found and found.status == "failed":
            kind = "fails on an assertion" if found.assertion else "fails with an error, not on an assertion"
        elif not found and not without.clean:
            kind = "fails on an import or build error, not on an assertion"
        else:
            kind = "passes too" if found and found.ran else "does not run"
        kinds.setdefault(kind, []).extend([test.id] if kind.startswith("fails") or test in new else [])
    trial.evidence += [f"On the old source, this {kind}: {text.some(ids, 3)}." for kind, ids in kinds.items() if ids]
    return [name for kind, ids in kinds.items() if kind.startswith("fails") for name in ids]
