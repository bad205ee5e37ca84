"""Runs every suite on the candidate, first those in whose part of the repository the change lies."""

from dataclasses import replace

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.change.evidence import Evidence
from dietrich.judge.checks.suite import failing, later_steps, likeliest, one_suite, selection
from dietrich.judge.checks.suite.fail_fast import FirstRuns, FirstTests
from dietrich.judge.checks.suite.on_base import OnBase
from dietrich.judge.checks.suite.runs import Suite, Suites
from dietrich.model.result import Result
from dietrich.model.verdict import Checked, Finding, NotChecked, Status
from dietrich.suites import causes
from dietrich.suites.base import Base
from dietrich_adapters import secrets


def run(candidate: Candidate, base: Base, earlier: Evidence) -> Suites:
    """What has been measured is kept if a later suite cannot run."""
    suites = Suites()
    try:
        _run_old_suites(suites, candidate, base, earlier)
        if not _has_failed(candidate, suites):
            _run_new_suites(suites, candidate, base, earlier.started_at)
    except Inconclusive as error:
        suites.errors.append(error)
    suites.has_failed = _has_failed(candidate, suites)
    return suites


def _run_old_suites(suites: Suites, candidate: Candidate, base: Base, earlier: Evidence) -> None:
    baselines = earlier.of(OnBase).baselines or []
    touched = earlier.of(OnBase).touched
    for baseline in sorted(baselines, key=lambda baseline: baseline not in touched):
        line = baseline.command.line
        is_touched = baseline in touched
        first_tests = earlier.of(FirstRuns).by_command.get(line)
        if selection.is_deleted(candidate, baseline):
            suites.deleted.append(baseline)
            continue
        if not is_touched and "red" in _statuses(candidate, suites):
            suites.notes.append(NotChecked(f"`{line}` was not run after that failure."))
            continue
        suites.notes += map(NotChecked, baseline.caveats)
        if not is_touched and (baseline.fault or not (baseline.result.clean or baseline.result.ran_tests)):
            why = baseline.fault.cause if baseline.fault else "It runs no test, even before the change."
            suites.notes.append(NotChecked(f"`{line}` was left out. {why}"))
            continue
        if first_tests and first_tests.confirmed:
            suite = Suite(baseline, baseline.job.on(candidate.new.tree), first_tests.result)
            suites.notes += _about_the_first_tests(first_tests)
        else:
            suite, tally = one_suite.run(candidate, base, baseline, first_tests, earlier.started_at)
            suites.notes.append(tally)
        _add(suites, candidate, base, replace(suite, is_touched=is_touched))


def _run_new_suites(suites: Suites, candidate: Candidate, base: Base, started_at: float) -> None:
    for trial in selection.new_suites(candidate, base, suites.ran):
        suites.notes += map(NotChecked, trial.caveats)
        baseline = replace(trial, result=Result(trial.command.line), no_tests=True)
        if trial.result.clean:  # The trial has recorded no lines.
            suite, tally = one_suite.run(candidate, base, baseline, None, started_at)
        else:
            suite = Suite(baseline, trial.job, trial.result)
            tally = trial.result.summary()
        suites.notes.append(tally)
        _add(suites, candidate, base, suite)


def _about_the_first_tests(first: FirstTests) -> list[Checked | NotChecked]:
    notes: list[Checked | NotChecked] = [
        first.result.summary(f"The likeliest tests first: `{first.job.command}`"),
        NotChecked("The rest of the suite was not run after that failure."),
    ]
    if len(first.result.failures) > 1:
        notes.append(NotChecked(f"Of the failures, only {first.confirmed} was run again and on the base."))
    return notes


def _add(suites: Suites, candidate: Candidate, base: Base, suite: Suite) -> None:
    """A suite that fails for a reason outside the change counts as an error."""
    likeliest.remember_failures(base.runner.cache, suite.after)
    if error := failing.outside_cause(candidate, suite) or _withheld_key(base, suite):
        suites.errors.append(error)
        return
    if names := text.some(suite.after.failed_in_company):
        suites.notes.append(NotChecked(f"This failed once beside other work, and passed alone: {names}."))
    baseline = suite.baseline
    if baseline.subproject:
        suites.notes.append(Checked(what=f"`{baseline.command.line}` was chosen because {baseline.reason}."))
    suites.ran.append(suite)
    findings = [found for found in failing.check(candidate, suite) if isinstance(found, Finding)]
    if findings and all(finding.old_failures for finding in findings):
        suites.notes += later_steps.check(candidate, base.runner, suite)


def _withheld_key(base: Base, suite: Suite) -> Inconclusive | None:
    """The change may bring the first code that reads such a key."""
    output = suite.after.all_output
    if suite.baseline.fault and suite.broken:  # The old failures may name a key too.
        output = "\n".join(test.message for test in suite.broken)
    if suite.after.clean or not any(name in output for name in secrets.withheld()):
        return None
    return causes.withheld_key(base.runner, suite.job, suite.after)


def _has_failed(candidate: Candidate, suites: Suites) -> bool:
    return bool(suites.errors or _statuses(candidate, suites) & {"red", "inconclusive"})


def _statuses(candidate: Candidate, suites: Suites) -> set[Status | None]:
    observations = [found for suite in suites.ran for found in failing.check(candidate, suite)]
    return {found.status for found in [*suites.notes, *observations] if isinstance(found, Finding)}
