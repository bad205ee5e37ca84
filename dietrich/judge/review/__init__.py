"""The review of a change in a repository: read by a model, sifted, and tried where it may be."""

from dataclasses import replace
from typing import Any

from dietrich.base import text
from dietrich.git import diff
from dietrich.judge.review import parts, proof
from dietrich.judge.review.reviewer import Reviewer, Subject
from dietrich.model.verdict import SEVERITIES, Review
from dietrich.voice.context import PromptContext
from dietrich.workspace import Workspace
from dietrich.workspace.baseline import run_baseline


def review(
    workspace: Workspace,
    base: str,
    tree: str,
    reviewer: Reviewer,
    may_run: bool,
    earlier: Review | None = None,
    **context: Any,
) -> Review:
    """After an earlier review of the same work, only its findings and the new edits are judged."""
    repo = workspace.repo
    survey = workspace.survey(base)
    earlier = earlier if earlier and earlier.base == base and earlier.is_complete else None
    if earlier and earlier.tree == tree:
        return earlier
    changes = diff.changes(repo, base, tree, limited=True)
    command = run_baseline(workspace, survey).command.line if may_run else None
    skipped = parts.skipped(changes, workspace.settings.review_ignore, survey.tree)
    subject = Subject(changes, skipped, PromptContext.of(workspace.settings, repo, reviewer.emit), **context)
    subject = replace(subject, rules=survey.rules(), test_command=command)
    if earlier:
        open_findings = [finding for finding in earlier.findings if finding.is_weighty and finding.grade == "B"]
        subject = replace(subject, earlier=open_findings, edits=diff.changes(repo, earlier.tree, tree))
    with workspace.reading(tree, reviewer.agent.hidden) as folder:
        found = reviewer.read(subject, folder).but(base=base, tree=tree, subgoals=subject.contract.subgoals)
    found = sifted(_with_earlier(found, earlier) if earlier else found, reviewer)
    if command:
        return _tried(found, workspace, command)
    untried = ["The reviewer's tests were not run; --exec runs them."] * any(one.test for one in found.findings)
    return found.but(not_checked=[*found.not_checked, *untried])


def _with_earlier(found: Review, earlier: Review) -> Review:
    """A finding with a test stands until that test passes, whatever the reviewer now says."""
    again = {finding.fingerprint for finding in found.findings if finding.test}
    kept = [one for one in earlier.findings if one.grade == "A" and one.test and one.fingerprint not in again]
    return found.but(findings=[*kept, *found.findings])


def sifted(found: Review, reviewer: Reviewer) -> Review:
    """Without what the user dismissed, or does not want to hear."""
    dismissed = {*reviewer.settings.dismissed, *reviewer.ledger.dismissed()}
    wanted = SEVERITIES[: SEVERITIES.index(reviewer.settings.min_severity) + 1]
    kept = [
        f for f in found.findings if f.rule != "review" or (f.severity in wanted and f.fingerprint not in dismissed)
    ]
    if left_out := len(found.findings) - len(kept):
        said = f"{text.count(left_out, 'finding')} left out: dismissed, or below --min-severity."
        return found.but(findings=kept, evidence=[*found.evidence, said])
    return found


def _tried(found: Review, workspace: Workspace, command: str) -> Review:
    findings = []
    evidence = list(found.evidence)
    for finding in found.findings:
        if not finding.test:
            findings.append(finding)
            continue
        showing = proof.run(workspace, found.tree, command, finding, finding.test)
        if showing.outcome == "fails":
            findings.append(finding.but(grade="A", detail=showing.detail))
        elif showing.outcome == "passes":
            how = (
                "Mended, and the reviewer's test passes"
                if finding.grade == "A"
                else "Refuted by the reviewer's own test"
            )
            evidence.append(f"{how}: {text.one_line(finding.what)}")
        elif finding.grade == "A":
            findings.append(finding.but(detail=f"The reviewer's test must pass, but {showing.detail}."))
        else:
            findings.append(finding.but(test=None, detail=f"The reviewer's test shows nothing: {showing.detail}."))
    return found.but(findings=findings, evidence=evidence)
