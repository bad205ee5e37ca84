"""Gate, then review, into one verdict. All three doors come through here."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from dietrich import text
from dietrich.brief import agents
from dietrich.brief.company import Company
from dietrich.brief.purse import Purse
from dietrich.brief.survey import Survey
from dietrich.contract import Contract, names
from dietrich.errors import CannotTell
from dietrich.gate.baseline import establish
from dietrich.git import diff
from dietrich.review import Reviewer, Subject, experiment, parts
from dietrich.verdict import SEVERITIES, Finding, Review, Status, Verdict
from dietrich.workspace import Workspace

WAIVABLE = ("test-changed", "test-removed")
NOBODY, NO_TESTS = "No reviewer was asked", "The tests were not run; `dietrich check` runs them."
NO_REVIEWER = Review(not_checked=[f"{NOBODY}."])
NOT_WORTH_IT = Review(not_checked=["The change was not reviewed, because the gate is red."])


def second_opinion(
    workspace: Workspace,
    base: str,
    tree: str,
    contract: Contract,
    gated: Verdict,
    reviewer: Reviewer | None,
    *,
    may_run: bool,
    earlier: Review | None = None,
) -> Review:
    """The review that follows a gate. Whatever keeps it from an answer is a finding."""
    if not reviewer or gated.status == "red":
        unjudged = [f"Nobody judged the subgoal: {text.one_line(goal, 300)}" for goal in contract.subgoals]
        return NOT_WORTH_IT if reviewer else Review(not_checked=[*NO_REVIEWER.not_checked, *unjudged])
    earlier = earlier if earlier and earlier.subgoals == contract.subgoals else None
    in_question = _in_question(workspace, base, contract, gated)
    try:
        return review(
            workspace, base, tree, reviewer, may_run, earlier, contract=contract, gate=gated, in_question=in_question
        )
    except diff.TooLarge as error:
        return Review(findings=[Finding.of(CannotTell(error.cause, error.remedy, "review-too-large"))])


def if_available(workspace: Workspace, base: str, tree: str, gated: Verdict, purse: Purse) -> Review:
    """For the hook and the bot, which are useful with no model too. They run no test of a reviewer's."""
    settings = workspace.settings
    try:
        agent = agents.reviewer("", settings)
    except CannotTell as error:
        return Review(not_checked=[f"{NOBODY}: {error.cause}"])
    if agent and agent.presence().logged_in is False:
        return Review(not_checked=[f"{NOBODY}: {agent.options.name} is not logged in."])
    reviewer = Reviewer(agent, purse.ask, settings, workspace.project.ledger, purse.emit) if agent else None
    return second_opinion(workspace, base, tree, Contract(), gated, reviewer, may_run=False)


def was_reviewed(verdict: Verdict) -> bool:
    return not any(line.startswith((NOBODY, *NOT_WORTH_IT.not_checked)) for line in verdict.not_checked)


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
    repo, survey = workspace.repo, Survey(workspace.repo, base, workspace.project.folder)
    earlier = earlier if earlier and earlier.base == base and earlier.is_complete else None
    if earlier and earlier.tree == tree:
        return earlier
    changes = diff.changes(repo, base, tree, limited=True)
    command = establish(workspace, survey).command if may_run else None
    skipped = parts.skipped(changes, workspace.settings.review_ignore, repo, base)
    subject = Subject(changes, skipped, Company.of(workspace.settings, repo, workspace.emit), **context)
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
    findings, evidence = [], list(found.evidence)
    for finding in found.findings:
        if not finding.test:
            findings.append(finding)
            continue
        showing = experiment.run(workspace, found.tree, command, finding, finding.test)
        if showing.outcome == "fails":
            findings.append(finding.but(grade="A", detail=showing.said))
        elif showing.outcome == "passes":
            how = (
                "Mended, and the reviewer's test passes"
                if finding.grade == "A"
                else "Refuted by the reviewer's own test"
            )
            evidence.append(f"{how}: {text.one_line(finding.what)}")
        elif finding.grade == "A":
            findings.append(finding.but(detail=f"The reviewer's test must pass, but {showing.said}."))
        else:
            findings.append(finding.but(test=None, detail=f"The reviewer's test shows nothing: {showing.said}."))
    return found.but(findings=findings, evidence=evidence)


def _in_question(workspace: Workspace, base: str, contract: Contract, gated: Verdict) -> list[str]:
    """The old tests that the contract named beforehand. No model can waive one that was failing at the base."""
    broken = [name for finding in gated.blocking if finding.rule in WAIVABLE for name in finding.tests]
    if not (declared := [name for name in broken if names("\n".join(contract.test_changes), name)]):
        return []
    before = establish(workspace, Survey(workspace.repo, base, workspace.project.folder)).result
    return [name for name in declared if name in before.tests and before.tests[name].status == "passed"]


def merged(gated: Verdict, found: Review, weight: Status | None) -> Verdict:
    """`weight` is what a blocker or major finding of grade A or B makes of the verdict."""
    findings = [one.but(status=weight) if one.rule == "review" and one.is_weighty else one for one in found.findings]
    verdict = gated.but(findings=list(_after_ruling(gated, found.agreed)))
    return verdict.plus(findings, not_checked=found.not_checked, evidence=found.evidence)


def _after_ruling(gated: Verdict, agreed: list[str]) -> Iterator[Finding]:
    for finding in gated.findings:
        if finding.rule in WAIVABLE and finding.tests and set(finding.tests) <= set(agreed):
            fix = "Nothing: the contract declared it, and the reviewer agrees."
            finding = finding.but(status=None, severity="minor", fix=fix)
        yield finding
