"""Runs a reviewer's test in a throwaway checkout. If it fails on an assertion, the finding is proven."""

import posixpath
import re
from dataclasses import replace
from typing import Literal, NamedTuple

from dietrich.base import text
from dietrich.git import Entry, Files, trees
from dietrich.model.contract import function_name
from dietrich.model.verdict import Finding, ProofTest, Review
from dietrich.runner.job import Job
from dietrich.runner.runner import Runner
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.reports.results import Selection

LONGEST_TEST = 20_000


class ProofResult(NamedTuple):
    outcome: Literal["fails", "passes", "unusable"]
    detail: str = ""
    """The failure's message, or why the test is unusable."""


def try_findings(runner: Runner, job: Job, review: Review) -> Review:
    """Raise each finding whose test fails to grade A, and drop each whose test passes."""
    findings = []
    evidence = list(review.evidence)
    for finding in review.findings:
        if not finding.test:
            findings.append(finding)
            continue
        outcome, detail = _try(runner, job, review, finding, finding.test)
        was_proven = finding.grade == "A"
        if outcome == "fails":
            findings.append(finding.but(grade="A", detail=detail))
        elif outcome == "passes":
            how = "Fixed, and the reviewer's test passes" if was_proven else "Refuted by the reviewer's own test"
            evidence.append(f"{how}: {text.one_line(finding.what)}")
        elif was_proven:
            findings.append(finding.but(detail=f"The reviewer's test must pass, but {detail}."))
        else:
            findings.append(finding.but(test=None, detail=f"The reviewer's test shows nothing: {detail}."))
    return review.but(findings=findings, evidence=evidence)


def _try(runner: Runner, job: Job, review: Review, finding: Finding, test: ProofTest) -> ProofResult:
    """A test that reaches the change only through a caller shows that it does so by passing on the base."""
    result = _run(runner, job.on(review.tree), test)
    if result.outcome == "unusable" or finding.grade == "A":
        return result
    used = paths.parse(test.path, test.content.encode(errors="replace")).used_names()
    changed = Files(runner.origin.repo, review.tree).contents([finding.path or ""])
    if all(used & paths.parse(path, source).defined_names() for path, source in changed.items()):
        return result
    if result.outcome == "fails" and _run(runner, job.on(review.base), test).outcome == "passes":
        return result
    return ProofResult("unusable", "it does not call the changed code")


def _run(runner: Runner, job: Job, test: ProofTest) -> ProofResult:
    repo = runner.origin.repo
    path = posixpath.normpath(test.path)
    if path.startswith(("/", "..")) or re.search(r"(?i)(^|/)\.git/|[\0\n]", path) or not paths.is_test(path):
        return ProofResult("unusable", "its path is not that of a test")
    if paths.of_kind("test_setup")(path) or not paths.language(path) or len(test.content) > LONGEST_TEST:
        return ProofResult("unusable", "it is not a small test")
    content = test.content.encode(errors="replace")
    parsed = paths.parse(path, content)
    if path in repo.files(job.tree):  # It must not replace a test.
        folder, name = posixpath.split(path)
        path = posixpath.join(folder, re.sub(r"^(test_)?", r"\1review_", name))
    with_test = trees.edit(repo, job.tree, {path: Entry("100644", repo.store(content))})
    result = runner.run(replace(job, tree=with_test, only=Selection(files=[path])))
    functions = parsed.function_names()
    tests = result.tests.values()
    own = [ran for ran in tests if ran.file == path or (not ran.file and function_name(ran.id) in functions)]
    if failed := [outcome for outcome in own if outcome.status == "failed" and outcome.assertion]:
        return ProofResult("fails", f"{failed[0].id}: {text.clip(failed[0].message, 500)}")
    if own and all(outcome.status == "passed" for outcome in own):
        return ProofResult("passes")
    return ProofResult("unusable", "it broke before any assertion" if own or not result.clean else "it did not run")
