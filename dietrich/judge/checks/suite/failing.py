"""The suite must exit with 0, write a report, pass at least one test and fail none."""

import re
from collections import defaultdict
from collections.abc import Iterator

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.suite import old_failures
from dietrich.judge.checks.suite.old_failures import Tolerance
from dietrich.judge.checks.suite.runs import Suite
from dietrich.model import failures
from dietrich.model.result import Result, is_same_failure, needs_internet, unreachable_service
from dietrich.model.verdict import Finding, NotChecked, Observation
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.files import matcher
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS, diagnose
from dietrich_adapters.ecosystems.reports.results import Outcome

_AGENT_FIX = "Fix the source. Change an old test's expectation only where the task itself asks for the new behaviour."


def check(candidate: Candidate, suite: Suite) -> Iterator[Observation]:
    before = suite.before
    after = suite.after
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
        if after.fault and suite.broken:  # They may be what has cut the run short.
            yield from _failures(candidate, suite)
    elif after.failures:
        yield from _failures(candidate, suite)
    elif after.code and (after.ran_tests or not suite.baseline.no_tests):
        yield failed_command("tests-fail", after, before, _tolerance(candidate, suite, after.command))
    if not after.runners and not before.runners and not suite.baseline.no_tests:
        yield NotChecked(f"`{after.command}` gave no result for each test, so its exit code decided.")
    for command in after.failed_installs:
        yield NotChecked(f"`{command}` failed, so the tests ran with the packages that you have installed.")


def _tolerance(candidate: Candidate, suite: Suite, name: str) -> Tolerance:
    if not suite.is_touched:
        return Tolerance(True, "The base fails in the same way, and the change is in another part of the repository.")
    if not suite.after.ran_tests:
        why = "The base fails in the same way. Nothing shows that any test ran, so that cannot be tolerated."
        return Tolerance(False, why, "Fix that too, or name a command that works with --test.")
    return old_failures.tolerance(candidate, [name])


def outside_cause(candidate: Candidate, suite: Suite) -> Inconclusive | None:
    """Return why the suite says nothing about the change, if it failed for a reason outside the change."""
    after = suite.after
    if after.left_behind and not after.clean and not diagnose(after.output, "broken-code"):
        cause = f"The tests need {text.some(after.left_behind)}, which was not built from this source."
        return Inconclusive(cause, "Have the `setup` setting build it.", "stale-build", text.clip(after.output, 2000))
    is_to_be_repaired = suite.baseline.needs_repair and candidate.contract.repairs_tests
    if (fault := suite.baseline.fault) and _still_applies(fault, suite) and not is_to_be_repaired:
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
    # A test that passed without the file or the variable shows a break all the same.
    is_lacking_something = fault.rule in ("missing-file", "withheld-variable") and not suite.broken
    return not after.clean and (is_lacking_something or after.timed_out or not after.ran_tests)


def _incomplete_run(candidate: Candidate, before: Result, after: Result) -> Finding | None:
    """Report a suite that did not get as far as a result of its own."""

    def finding(
        rule: str, what: str, why: str = "It did before the change.", fix: str = "Find what stops it."
    ) -> Finding:
        return _with_output(after, rule, f"`{after.command}` {what}.", why, fix)

    if after.timed_out:
        what = f"did not end within {candidate.settings.test_timeout:g} s"
        return finding("suite-timeout", what, fix="Find what hangs, or raise --test-timeout.").but(
            agent_fix="Find what hangs."
        )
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


def _failures(candidate: Candidate, suite: Suite) -> Iterator[Observation]:
    before = suite.before
    after = suite.after
    failing = list(after.failures.values())
    uncovered = _uncovered_by_a_repair(candidate, suite)
    new = [test for test in failing if test.id not in before.failures and test not in uncovered]
    changed = [test for test in failing if test.id in before.failures and not before.fails_alike(test)]
    targeted = []
    known: dict[tuple[Tolerance, str], list[Outcome]] = defaultdict(list)
    for test in [*filter(before.fails_alike, failing), *uncovered]:
        if is_targeted(candidate, test):
            targeted.append(test)
        else:
            known[_tolerance(candidate, suite, test.id), _what_is_old(test)].append(test)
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
            elif candidate.is_of_a_run:
                finding = finding.but(agent_fix=_AGENT_FIX)
            yield finding
    for (tolerance, what), tests in known.items():
        finding = failing_tests(tests, what, "", output)
        yield old_failures.as_old(finding, finding.tests, tolerance, tests[0].message)
    if any(tolerance.is_granted for tolerance, _ in known):
        yield NotChecked("With failing tests the exit code says nothing, so only the test report decided.")


def _uncovered_by_a_repair(candidate: Candidate, suite: Suite) -> list[Outcome]:
    """A change that makes the tests start, and leaves the source alone, is the first to show the old failures."""
    source = [path for path in candidate.paths if paths.language(path) and paths.is_product(path)]
    if source or not suite.baseline.fails_before_any_test or not suite.after.passed:
        return []
    return [test for test in suite.after.failures.values() if test.ran and test.id not in suite.before.tests]


def is_targeted(candidate: Candidate, test: Outcome) -> bool:
    return candidate.contract.targets(test.id) and not old_failures.is_set_aside(candidate, test.id)


def _what_is_old(test: Outcome) -> str:
    if needs_internet(test.message):
        return "A test needs the internet"
    return "A test cannot reach a service" if unreachable_service(test.message) else "A test fails as before"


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
    if before and before.code == after.code and _fails_alike(before, after):
        return old_failures.as_old(
            finding.but(what=f"{what}, as before."), after.failure_names, tolerance, after.all_output
        )
    return finding


def _fails_alike(before: Result, after: Result) -> bool:
    if after.failures:
        return all(map(before.fails_alike, after.failures.values()))
    return is_same_failure(before.output, after.output)


def _with_output(result: Result, rule: str, what: str, why: str, fix: str) -> Finding:
    detail = text.clip(result.output, 4000)
    messages = failures.of_output(result.output)
    return Finding(rule=rule, status="red", what=what, why=why, fix=fix, detail=detail, messages=messages)
