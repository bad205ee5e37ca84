"""Builds the values that the gate's rules read. The trees are real, and no test command runs."""

from dietrich.git import Entry, Files, Repo, diff, trees
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.source import changed_source
from dietrich.judge.checks.suite.runs import Suite, Suites
from dietrich.model.contract import Contract
from dietrich.model.result import Result
from dietrich.model.settings import Settings
from dietrich.model.verdict import Finding
from dietrich.runner.job import Job
from dietrich.suites.baseline import Baseline
from dietrich_adapters.ecosystems.protocol import Command
from dietrich_adapters.ecosystems.reports.results import Outcome


def candidate(repo: Repo, base, change, contract=None, **settings):
    def with_files(tree, files):
        contents = {path: text.encode() if isinstance(text, str) else text for path, text in files.items()}
        entries = {path: None if data is None else Entry("100644", repo.store(data)) for path, data in contents.items()}
        return trees.edit(repo, tree, entries)

    old = with_files(repo.empty_tree, base)
    new = with_files(old, change)
    changes = diff.changes(repo, old, new)
    return Candidate(Files(repo, old), Files(repo, new), changes, contract or Contract(), Settings(**settings))


def result(tests="", **fields):
    """`tests` reads like "a=passed b=failed:message". Every test is in test_x.py."""
    outcomes = {}
    for test in tests.split():
        name, _, outcome = test.partition("=")
        status, _, message = outcome.partition(":")
        outcomes[name] = Outcome(name, status, "test_x.py", message, assertion=status == "failed")
    usual = {"code": int(any(one.bad for one in outcomes.values())), "runners": ["pytest"], "tests": outcomes}
    return Result("run-tests", **usual | fields)


def suite(before, after, no_tests=False, **fields):
    job = Job("", "", before.command)
    return Suite(Baseline(Command("test", job.command, "a test"), job, before, no_tests=no_tests), job, after, **fields)


def findings(rule, *arguments):
    """Return the status of each finding by its rule id."""
    return {found.rule: found.status for found in rule.check(*arguments) if isinstance(found, Finding)}


def source_findings(rule, change):
    return findings(rule, change, changed_source.read(change, Suites()))
