"""Judges an amendment of `follow` by what its pull request and the base branch had before."""

from dietrich.base import text
from dietrich.git import diff
from dietrich.model.contract import Contract, defined_in
from dietrich.model.following import Following
from dietrich.model.run import RunRecord
from dietrich.model.verdict import Finding, Verdict
from dietrich.project import Project
from dietrich.suites.baseline import Baseline


def failures_of_the_base_branch(project: Project, record: RunRecord, follows: Following) -> list[str]:
    """They are not the agent's to fix. What the pull request has made pass must go on passing."""
    on_head = [baseline.result for baseline in _baselines(project, record, record.parent)]
    if not record.merges and all(result.clean for result in on_head):
        return []
    passing = {test.id for result in on_head for test in result.passed}
    passing |= {result.command for result in on_head if result.clean}
    on_base = [baseline.result for baseline in _baselines(project, record, follows.base_tip)]
    return [name for result in on_base if not result.clean for name in result.failure_names if name not in passing]


def with_published_paths(project: Project, record: RunRecord, contract: Contract) -> Contract:
    if not record.merges:
        return contract
    edited = set(diff.changed_paths(project.repo, record.merges.merged, record.tree))
    changed = diff.changed_paths(project.repo, record.base, record.tree)
    return contract.but(published=[path for path in changed if path not in edited])


def applied(project: Project, record: RunRecord, contract: Contract, verdict: Verdict) -> Verdict:
    """A reviewer may ask to drop a test. Neither a failed check nor a conflict is a reason for that."""
    if not record.follows or record.follows.occasion == "remarks":
        return verdict
    findings = []
    for finding in verdict.findings:
        is_published = finding.path in contract.published and finding.rule != "review" and not finding.old_failures
        if finding.rule == "fewer-tests" and not record.merges:
            findings.append(_lost(finding.tests))
        elif not is_published or finding.status in ("red", "inconclusive"):
            findings.append(finding)
    verdict = verdict.but(findings=findings).plus()
    edited = diff.changed_paths(project.repo, record.follows.merged, record.tree) if record.merges else []
    if verdict.status == "green" and (unresolved := [path for path in record.follows.conflicts if path not in edited]):
        return verdict.plus([_unresolved(unresolved)])
    if verdict.status == "green" and (lost := _lost_tests(project, record, record.follows)):
        return verdict.plus([_lost(lost)])
    return verdict


def _baselines(project: Project, record: RunRecord, commit: str) -> list[Baseline]:
    changed = diff.changed_paths(project.repo, record.base, record.tree)
    return project.base(record.parent, project.repo.tree_of(commit)).baselines(changed)


def _lost_tests(project: Project, record: RunRecord, follows: Following) -> list[str]:
    """Return those of the pull request's head that the change removes or skips. One may run only in CI."""
    repo = project.repo
    head = repo.tree_of(record.parent)
    runner = project.base(record.parent, record.base).runner
    skipped = []
    missing = []
    for baseline in _baselines(project, record, record.parent):
        now = runner.run(baseline.job.on(record.tree)).tests if baseline.result.tests else {}
        skipped += [test.id for test in baseline.result.passed if test.id in now and not now[test.id].ran]
        missing += [name for name in baseline.result.tests if name not in now]
    if not skipped and not missing:
        return []
    # An id may hold a line number, so a test counts as removed only if its name is.
    lost = [*skipped, *defined_in(diff.text_of(diff.changes(repo, head, record.tree), "-"), missing)]
    if record.merges:  # The gate compares the others with the base branch, which may itself have dropped some.
        return defined_in(diff.text_of(diff.changes(repo, repo.tree_of(follows.merge_base), head), "+"), lost)
    return lost


def _lost(tests: list[str]) -> Finding:
    return Finding(
        rule="test-removed",
        status="needs-you",
        what=f"A test of the pull request no longer runs: {text.some(tests)}.",
        why="It does not fail here, but it may be just the one that fails in CI or after the merge.",
        fix="Have it run again, unless a person decides that it may go.",
        tests=tests,
        hides_a_failure=True,
    )


def _unresolved(paths: list[str]) -> Finding:
    return Finding(
        rule="conflict",
        status="needs-you",
        path=paths[0],
        what=f"A conflict is left as git has left it: {text.some(paths)}.",
        why="In a binary file, or one that a side has deleted, git keeps one side and writes no marker.",
        fix="Bring in what the other side meant. If this side alone is right, a person accepts that.",
    )
