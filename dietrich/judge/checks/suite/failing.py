"""The suite must exit with 0, write a report, pass at least one test and fail none."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.suite.runs import Suite
from dietrich.model import failures
from dietrich.model.result import Result, is_same_failure, unreachable_service
from dietrich.model.verdict import Finding, NotChecked, Observation
from dietrich_adapters.ecosystems.files import matcher
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS, diagnose
from dietrich_adapters.ecosystems.reports.results import Outcome


def check(candidate: Candidate, suite: Suite) -> Iterator[Observation]:
    before = suite.before
    after = suite.after
    tolerance = _tolerance(candidate, suite)
    for command in after.failed_builds.keys() - before.failed_builds.keys():
        yield Finding(
            rule="build-fails",
            status="red",
            what="The project's extensions cannot be built.",
            why=f"`{command}` passed before the change.",
            fix="Fix what its output names.",
            detail=after.failed_builds[command],
        )
    if incomplete := _incomplete_run(candidate, before, after):
        yield incomplete
    elif after.failures:
        yield from _failures(candidate, before, after, tolerance)
    elif after.code and (after.ran_tests or not suite.baseline.no_tests):
        yield failed_command("tests-fail", after, before, tolerance)
    if not after.runners and not before.runners and not suite.baseline.no_tests:
        yield NotChecked(f"`{after.command}` gave no result for each test, so its exit code decided.")
    for command in after.failed_installs:
        yield NotChecked(f"`{command}` failed, so the tests ran with the packages that you have installed.")


class Tolerance(NamedTuple):
    """Whether a failure that the base has too holds the change up."""

    is_granted: bool
    why: str
    fix: str = "Fix it in a change of its own."

    @classmethod
    def of_settings(cls, candidate: Candidate) -> "Tolerance":
        if candidate.settings.allow_known_failures:
            return cls(True, "The base fails in the same way, and --allow-known-failures tolerates that.")
        why = "The base fails in the same way, but by default everything must pass."
        return cls(False, why, "Fix that too, or tolerate it with --allow-known-failures.")


def _tolerance(candidate: Candidate, suite: Suite) -> Tolerance:
    if not suite.is_touched:
        return Tolerance(True, "The base fails in the same way, and the change is in another part of the repository.")
    if not suite.after.ran_tests:
        why = "The base fails in the same way. Nothing shows that any test ran, so that cannot be tolerated."
        return Tolerance(False, why, "Fix that too, or name a command that works with --test.")
    return Tolerance.of_settings(candidate)


def outside_cause(candidate: Candidate, suite: Suite) -> Inconclusive | None:
    """Return why the suite says nothing about the change, if it failed for a reason outside the change."""
    after = suite.after
    if after.left_behind and not after.clean and not diagnose(after.output, "broken-code"):
        cause = f"The tests need {text.some(after.left_behind)}, which was not built from this source."
        return Inconclusive(cause, "Have the `setup` setting build it.", "stale-build", text.clip(after.output, 2000))
    if (fault := suite.baseline.fault) and _still_applies(fault, suite):
        return fault
    if after.ran_tests:
        return None
    for ecosystem in ECOSYSTEMS:
        declares_dependencies = matcher(f"{ecosystem.files.manifests} {ecosystem.files.lock_files}")
        offline = ecosystem.symptoms.get("network")
        if offline and re.search(offline, after.output) and any(map(declares_dependencies, candidate.paths)):
            cause = "The changed dependencies could not be fetched."
            remedy = "Check that their registry can be reached."
            return Inconclusive(cause, remedy, "upgrade", text.clip(after.output, 2000))
    return None


def _still_applies(fault: Inconclusive, suite: Suite) -> bool:
    after = suite.after
    if fault.rule == "no-test-command":  # A new test of another kind would not run the old ones.
        return suite.baseline.command.is_default or not after.ran_tests
    is_lacking_something = fault.rule in ("missing-file", "withheld-variable")
    return not after.clean and (is_lacking_something or after.timed_out or not after.ran_tests)


def _incomplete_run(candidate: Candidate, before: Result, after: Result) -> Finding | None:
    """Report a suite that did not get as far as a result of its own."""

    def finding(
        rule: str, what: str, why: str = "It did before the change.", fix: str = "Find what stops it."
    ) -> Finding:
        return _with_output(after, rule, f"`{after.command}` {what}.", why, fix)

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
        fix = "Fix what stops it, or bring the tests back." if after.code else "Bring the tests back."
        return finding("no-tests", "ran no test", "It ran tests before the change.", fix)
    return None


def _failures(candidate: Candidate, before: Result, after: Result, tolerance: Tolerance) -> Iterator[Observation]:
    failing = list(after.failures.values())
    new = [test for test in failing if test.id not in before.failures]
    changed = [test for test in failing if test.id in before.failures and not before.fails_alike(test)]
    old = [test for test in failing if before.fails_alike(test)]
    targeted = [test for test in old if candidate.contract.targets(test.id)]
    known = [test for test in old if not candidate.contract.targets(test.id)]
    output = after.output
    what_is_new = "A test fails" if any(test.ran for test in new) else "Tests cannot be built or loaded"
    for tests, what, why in (
        (new, what_is_new, "It did not fail before this change."),
        (changed, "A test still fails, with another message", "A failure that has changed counts as a new one."),
        (targeted, "A test still fails", "The task is to make this test pass."),
    ):
        if tests:
            finding = failing_tests(tests, what, why, output)
            if candidate.contract.test_changes:
                finding = finding.but(fix="Fix the source, or the test if it is among the contract's test changes.")
            yield finding
    without_service = [test for test in known if unreachable_service(test.message)]
    if others := [test for test in known if test not in without_service]:
        yield _as_known_failure(failing_tests(others, "A test fails as before", "", output), tolerance)
    if without_service:
        finding = failing_tests(without_service, "A test cannot reach a service", "", output)
        yield _as_known_failure(finding, tolerance, unreachable_service(without_service[0].message))
    if known and tolerance.is_granted:
        yield NotChecked("With failing tests the exit code says nothing, so only the test report decided.")


def failing_tests(tests: list[Outcome], what: str, why: str, output: str = "") -> Finding:
    names = [test.id for test in tests]
    first = tests[0]
    messages = failures.of_tests(tests, output)
    line = re.search(rf"{re.escape(first.file)}:(\d+)", f"{messages}\n{output}") if first.file else None
    return Finding(
        rule="tests-fail",
        status="red",
        path=first.file or None,
        line=int(line[1]) if line else None,
        what=f"{what}: {text.some(names)}.",
        why=why,
        fix="Fix the source, and leave the old tests' expectations as they are.",
        tests=names,
        detail=f"{messages}\n\n\n{text.clip(output, 4000)}" if output else messages,
        messages=messages,
    )


def failed_command(rule: str, after: Result, before: Result | None, tolerance: Tolerance) -> Finding:
    """Report a failure that no test report explains. Only its output can tell whether it is an old one."""
    if after.timed_out:
        what = f"`{after.command}` timed out"
    elif after.code:
        what = f"`{after.command}` failed with exit {after.code}"
    else:
        what = f"`{after.command}` has failing tests"
    fix = "Fix what its output names."
    finding = _with_output(after, rule, f"{what}.", "It must pass.", fix)
    if before and before.code == after.code and is_same_failure(before.output, after.output):
        return _as_known_failure(finding.but(what=f"{what}, as before."), tolerance, after.unreachable_service)
    return finding


def _with_output(result: Result, rule: str, what: str, why: str, fix: str) -> Finding:
    detail = text.clip(result.output, 4000)
    messages = failures.of_output(result.output)
    return Finding(rule=rule, status="red", what=what, why=why, fix=fix, detail=detail, messages=messages)


def _as_known_failure(finding: Finding, tolerance: Tolerance, service: str = "") -> Finding:
    """`service` is the message of a server that does not answer."""
    finding = finding.but(rule="known-failure", why=tolerance.why, fix=tolerance.fix)
    if tolerance.is_granted:
        return finding.but(status=None, severity="minor", detail="", messages="")
    if service:
        why = f"The base fails in the same way, so the change is not the cause: {service}."
        fix = "Start the service, or have the `before-test` setting start it."
        finding = finding.but(rule="service-down", why=why, fix=fix)
    return finding.but(status="needs-you")
