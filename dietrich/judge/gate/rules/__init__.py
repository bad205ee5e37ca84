"""Each rule is a module with `check(trial)`, which yields findings."""

from collections.abc import Sequence
from pathlib import Path

from dietrich.base import paths, text
from dietrich.base.errors import Inconclusive
from dietrich.judge.gate.rules import (
    boundaries,
    checks,
    old_tests,
    proof,
    protected,
    reported,
    runner_aware,
    side_effects,
    special_case,
    suite,
    trivial_comparison,
    unfit,
    untested,
    vanished,
)
from dietrich.judge.gate.trial import Trial
from dietrich.model.contract import Contract
from dietrich.model.verdict import FileStat, Finding, Verdict
from dietrich.workspace import Result, Workspace
from dietrich.workspace.baseline import Baseline

READING = (boundaries, protected, unfit, runner_aware, trivial_comparison)
TESTING = (suite, untested, side_effects, special_case)
COMPARING = (old_tests, vanished, proof)
"""These take further test runs, which a red suite does not deserve."""


def apply(workspace: Workspace, base: str, tree: str, contract: Contract) -> Verdict:
    trial = Trial(workspace, base, tree, contract)
    findings = [finding for rule in READING for finding in rule.check(trial)]
    try:
        if trial.skips_tests:
            globs = text.some(trial.settings.skip_tests_for)
            trial.not_checked.append(f"The tests were not run: only {globs} changed, as `skip-tests-for` allows.")
        else:
            tested = [finding for rule in TESTING for finding in rule.check(trial)]
            findings += tested
            if not trial.baseline.no_tests and not any(f.status in ("red", "inconclusive") for f in tested):
                for rule in COMPARING:
                    findings += rule.check(trial)
            findings += side_effects.flaky(trial)
        findings += checks.check(trial)
    except Inconclusive as error:
        findings.append(Finding.of(error))
    return _verdict(trial, findings)


def apply_unrun(workspace: Workspace, base: str, tree: str, junit: Sequence[Path], why: str) -> Verdict:
    trial = Trial(workspace, base, tree, Contract())
    trial.baseline = Baseline(base, "", "", Result(""))
    findings = [finding for rule in (*READING, special_case) for finding in rule.check(trial)]
    if junit:
        findings += reported.check(trial, junit)
    else:
        trial.not_checked.append(f"The tests were not run: {why}.")
    if touched := list(filter(paths.is_test, trial.paths)):
        trial.not_checked.append(f"Whether the old versions of {text.some(touched)} still hold.")
    return _verdict(trial, findings)


def _verdict(trial: Trial, findings: list[Finding]) -> Verdict:
    verdict = Verdict(tree=trial.tree, files=FileStat.of(trial.changes))
    return verdict.plus(findings, not_checked=trial.not_checked, evidence=trial.evidence)
