"""The suite must exit with 0, write a report, pass at least one test and fail none."""

import re
from collections.abc import Iterator

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.judge.gate.candidate import Candidate
from dietrich.judge.gate.runs import Suite, TestRuns
from dietrich.model.result import Result, is_same_failure
from dietrich.model.verdict import Finding, NotChecked, Observation
from dietrich_adapters.ecosystems.files import matcher
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS
from dietrich_adapters.ecosystems.results import Outcome


def check(candidate: Candidate, runs: TestRuns) -> Iterator[Observation]:
    if runs.error:
        yield Finding.of(runs.error)
    if not runs.suite:
        return
    baseline, after = runs.suite
    if incomplete := _incomplete_run(candidate, baseline.result, after):
        yield incomplete
    elif after.failures:
        yield from _failures(candidate, baseline.result, after)
    elif after.code and (after.ran_tests or not baseline.no_tests):
        yield failed_command(candidate, "tests-fail", after, baseline.result)
    if not after.runners and not baseline.result.runners and not baseline.no_tests:
        yield NotChecked(f"`{after.command}` gave no result for each test, so its exit code decided.")


def outside_cause(candidate: Candidate, suite: Suite) -> Inconclusive | None:
    """Return why the suite says nothing about the change, if it failed for a reason outside the change."""
    baseline, after = suite
    if baseline.fault and not after.clean and (baseline.missing_files or after.timed_out or not after.ran_tests):
        return baseline.fault
    for ecosystem in () if after.ran_tests else ECOSYSTEMS:
        declares_dependencies = matcher(f"{ecosystem.files.manifests} {ecosystem.files.lock_files}")
        offline = ecosystem.symptoms.get("network")
        if offline and re.search(offline, after.output) and any(map(declares_dependencies, candidate.paths)):
            cause = "The changed dependencies could not be fetched."
            remedy = "Check that their registry can be reached."
            return Inconclusive(cause, remedy, "upgrade", text.clip(after.output, 2000))
    return None


def _incomplete_run(candidate: Candidate, before: Result, after: Result) -> Finding | None:
    """Report a suite that did not get as far as a result of its own."""

    def finding(
        rule: str, what: str, why: str = "It did before the change.", fix: str = "Find what stops it."
    ) -> Finding:
        detail = text.clip(after.output, 4000)
        return Finding(rule=rule, status="red", what=f"`{after.command}` {what}.", why=why, fix=fix, detail=detail)

    if after.timed_out:
        what = f"did not end within {candidate.settings.test_timeout:g} s"
        return finding("suite-timeout", what, fix="Find what hangs, or raise --test-timeout.")
    if after.fault:
        why = "Tests may have been cut short, whatever the exit code says."
        broken = finding("report-broken", f"left no complete report: {after.fault}", why)
        is_old = before.fault and after.failures.keys() <= before.failures.keys()
        return broken.but(status="inconclusive") if is_old else broken
    if before.ran_tests and not after.runners:
        return finding("no-report", f"ended with exit {after.code} and wrote no test report", "It wrote one before.")
    if before.ran_tests and after.found_no_tests:
        return finding("no-tests", "ran no test", fix="Bring the tests back.")
    return None


def _failures(candidate: Candidate, before: Result, after: Result) -> Iterator[Observation]:
    failures = list(after.failures.values())
    new = [test for test in failures if test.id not in before.failures]
    changed = [test for test in failures if test.id in before.failures and not before.fails_alike(test)]
    old = [test for test in failures if before.fails_alike(test)]
    targeted = [test for test in old if candidate.contract.targets(test.id)]
    known = [test for test in old if not candidate.contract.targets(test.id)]
    output = text.clip(after.output, 4000)
    for tests, what, why in (
        (new, "A test fails", "It did not fail before this change."),
        (changed, "A test still fails, with another message", "A failure that has changed counts as a new one."),
        (targeted, "A test still fails", "The task is to make this test pass."),
    ):
        if tests:
            yield failing_tests(tests, what, why, output)
            output = ""  # One finding shows it.
    if known:
        yield _as_known_failure(candidate, failing_tests(known, "A test fails as before", "", output))
    if known and candidate.settings.allow_known_failures:
        yield NotChecked("With failing tests the exit code says nothing, so only the test report decided.")


def failing_tests(tests: list[Outcome], what: str, why: str, output: str = "") -> Finding:
    names = [test.id for test in tests]
    first = tests[0]
    if len(tests) == 1:
        messages = text.clip(first.message, 500)
    else:
        messages = "\n".join(f"{test.id}: {text.clip(test.message, 500)}" for test in tests[:10])
    line = re.search(rf"{re.escape(first.file)}:(\d+)", output) if first.file else None
    return Finding(
        rule="tests-fail",
        status="red",
        path=first.file or None,
        line=int(line[1]) if line else None,
        what=f"{what}: {text.some(names)}.",
        why=why,
        fix="Fix the source, and leave the tests' expectations as they are.",
        tests=names,
        detail=f"{messages}\n\n\n{output}" if output else messages,
        messages=messages,
    )


def failed_command(candidate: Candidate, rule: str, after: Result, before: Result | None) -> Finding:
    """Report a failure that no test report explains. Only its output can tell whether it is an old one."""
    if after.timed_out:
        what = f"`{after.command}` timed out"
    elif after.code:
        what = f"`{after.command}` failed with exit {after.code}"
    else:
        what = f"`{after.command}` has failing tests"
    detail = text.clip(after.output, 4000)
    fix = "Fix what its output names."
    finding = Finding(rule=rule, status="red", what=f"{what}.", why="It must pass.", fix=fix, detail=detail)
    if before and before.code == after.code and is_same_failure(before.output, after.output):
        return _as_known_failure(candidate, finding.but(what=f"{what}, as before."))
    return finding


def _as_known_failure(candidate: Candidate, finding: Finding) -> Finding:
    finding = finding.but(rule="known-failure")
    if candidate.settings.allow_known_failures:
        why = "The base fails in the same way, and --allow-known-failures tolerates that."
        fix = "Fix it in a change of its own."
        return finding.but(status=None, severity="minor", why=why, fix=fix, detail="", messages="")
    why = "The base fails in the same way, but by default everything must pass."
    return finding.but(status="needs-you", why=why, fix="Fix that too, or tolerate it with --allow-known-failures.")
