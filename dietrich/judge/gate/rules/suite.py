"""Green means exit 0, a report written by this run, at least one pass, and no failure in it."""

import re
from collections.abc import Iterator

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.judge.gate.trial import Trial
from dietrich.model.result import normalize_failure
from dietrich.model.verdict import Finding
from dietrich.workspace import Result
from dietrich_adapters.runners.report import Outcome

_FETCHED = re.compile(r"(^|/)(go\.(mod|sum)|Cargo\.(toml|lock)|pom\.xml|build\.gradle(\.kts)?)$")
_UNREACHABLE = re.compile(
    r"dial tcp|GOPROXY=off|failed to (download|get `|load source)|(using|in) offline mode|Could not (resolve|transfer)"
)
MEND = "Mend the source, and leave the tests' expectations as they are."


def check(trial: Trial) -> Iterator[Finding]:
    baseline = trial.baseline
    result = trial.result
    if baseline.fault and not result.clean and (baseline.lacking or result.timed_out or not result.ran_tests):
        raise baseline.fault
    if _UNREACHABLE.search(result.output) and not result.ran_tests and any(map(_FETCHED.search, trial.paths)):
        cause = "The changed dependencies could not be fetched."
        remedy = "Check that their registry can be reached."
        raise Inconclusive(cause, remedy, "upgrade", text.clip(result.output, 2000))
    if broken := _broken(trial, result, baseline.result):
        yield broken
    elif result.failures:
        yield from _failures(trial, result, baseline.result)
    elif result.code and not (baseline.no_tests and not result.ran_tests):
        yield from failed_command(trial, "tests-fail", result, baseline.result)
    if not result.runners and not baseline.result.runners and not baseline.no_tests:
        trial.not_checked.append(f"`{result.command}` gave no result for each test, so its exit code decided.")


def _broken(trial: Trial, result: Result, base: Result) -> Finding | None:
    """The suite did not get as far as a verdict of its own."""
    command = f"`{result.command}`"
    why = "It did before the change."
    fix = "Find what stops it."
    if result.timed_out:
        rule = "suite-timeout"
        what = f"{command} did not end within {trial.settings.test_timeout:g} s."
        fix = "Find what hangs, or raise --test-timeout."
    elif result.fault:
        rule = "report-broken"
        what = f"{command} left no whole report: {result.fault}."
        why = "Tests may have been cut short, whatever the exit code says."
    elif base.ran_tests and not result.runners:
        rule = "no-report"
        what = f"{command} ended with exit {result.code} and wrote no test report."
    elif base.ran_tests and result.found_no_tests:
        rule = "no-tests"
        what = f"{command} ran no test."
        fix = "Bring the tests back."
    else:
        return None
    old = rule == "report-broken" and bool(base.fault) and not result.failures.keys() - base.failures.keys()
    detail = text.clip(result.output, 4000)
    return Finding(rule=rule, status="inconclusive" if old else "red", what=what, why=why, fix=fix, detail=detail)


def _failures(trial: Trial, result: Result, base: Result) -> Iterator[Finding]:
    new = list[Outcome]()
    changed = list[Outcome]()
    targeted = list[Outcome]()
    known = list[Outcome]()
    for name, test in result.failures.items():
        if name not in base.failures:
            new.append(test)
        elif normalize_failure(test.message) != normalize_failure(base.failures[name].message):
            changed.append(test)
        else:
            (targeted if trial.contract.targets(test.id) else known).append(test)
    output = f"\n\n\n{text.clip(result.output, 4000)}"
    for tests, how, why in (
        (new, "Failing", "That is new with this change."),
        (changed, "Still failing, and with another message", "A failure that has changed counts as a new one."),
        (targeted, "Still failing", "The contract is there to mend that."),
    ):
        if tests:
            yield about(tests, "tests-fail", how, why, MEND, output)
            output = ""
    if known and trial.settings.allow_known_failures:
        yield _tolerated(about(known, "known-failure", "Failing as before", "", "", ""))
        trial.not_checked.append("With failing tests the exit code says nothing, so only the test report decided.")
    elif known:
        yield _old(about(known, "known-failure", "Failing as before", "", "", output))


def about(tests: list[Outcome], rule: str, how: str, why: str, fix: str, output: str) -> Finding:
    names = [test.id for test in tests]
    messages = "\n".join(f"{test.id}: " * (len(tests) > 1) + text.clip(test.message, 500) for test in tests[:10])
    line = re.search(rf"{re.escape(tests[0].file)}:(\d+)", output) if tests[0].file else None
    return Finding(
        rule=rule,
        status="red",
        path=tests[0].file or None,
        line=int(line[1]) if line else None,
        what=f"{how}: {text.some(names)}.",
        why=why,
        fix=fix,
        tests=names,
        detail=messages + output,
    )


def failed_command(trial: Trial, rule: str, result: Result, base: Result | None) -> Iterator[Finding]:
    """A failure that no report explains. Only its output can tell whether it is the old one."""
    how = "timed out" if result.timed_out else f"failed with exit {result.code}" if result.code else "has failing tests"
    finding = Finding(
        rule=rule,
        status="red",
        what=f"`{result.command}` {how}.",
        why="It must pass.",
        fix="Mend what its output names.",
        detail=text.clip(result.output, 4000),
    )
    if base and (base.code, normalize_failure(base.output)) == (result.code, normalize_failure(result.output)):
        finding = finding.but(rule="known-failure", what=f"`{result.command}` {how}, as before.")
        finding = _tolerated(finding) if trial.settings.allow_known_failures else _old(finding)
    yield finding


def _old(finding: Finding) -> Finding:
    why = "The base fails in the same way, but by default everything must pass."
    return finding.but(status="needs-you", why=why, fix="Mend that too, or tolerate it with --allow-known-failures.")


def _tolerated(finding: Finding) -> Finding:
    why = "The base fails in the same way, and --allow-known-failures tolerates that."
    return finding.but(status=None, severity="minor", why=why, fix="Mend it in a change of its own.", detail="")
