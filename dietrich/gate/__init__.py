"""Judges a change with no model. One rule a file, in rules/."""

from dietrich.contract import Contract
from dietrich.errors import CannotTell
from dietrich.gate.rules import boundaries, checks, suite, untested
from dietrich.gate.trial import Trial
from dietrich.verdict import FileStat, Finding, Verdict
from dietrich.workspace import Workspace

READING = (boundaries,)
RUNNING = (suite, untested, checks)


def gate(workspace: Workspace, base: str, tree: str, contract: Contract) -> Verdict:
    trial, findings = Trial(workspace, base, tree, contract), list[Finding]()
    try:
        for rule in (*READING, *RUNNING):
            findings += rule.check(trial)
    except CannotTell as error:
        findings.append(Finding.of(error))
    verdict = Verdict(tree=tree, files=FileStat.of(trial.changes))
    return verdict.plus(findings, not_checked=trial.not_checked, evidence=trial.evidence)
