"""Has a model review a change, drops what the user does not want to hear, and runs the tests that prove a finding."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from dietrich.agents import choose
from dietrich.agents.caller import AgentCaller
from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.git import Change, Files, Repo, diff, history
from dietrich.git.targets import Target
from dietrich.judge.gate import GateResult, no_gate
from dietrich.judge.review import parts, proof
from dietrich.judge.review.reviewer import Reviewer, Subject
from dietrich.model.contract import Contract, mentions_test
from dietrich.model.intent import Intent
from dietrich.model.rules import ABOUT_THE_PROOF
from dietrich.model.verdict import Finding, Review, Status, Verdict
from dietrich.project import Project, ledger_anywhere
from dietrich.voice.context import PromptContext
from dietrich.workspace import Workspace, suites
from dietrich.workspace.baseline import Baseline

GATE_IS_RED = Review(skipped="The change was not reviewed, because the gate is red.")
_WAIVABLE_RULES = ("test-changed", "test-removed")


class Request(NamedTuple):
    target: Target
    contract: Contract
    gate: GateResult
    earlier: Review | None
    """After an earlier review of the same work, only its findings and the new edits are judged."""
    runs_tests: bool
    intent: Intent


def review(project: Project, caller: AgentCaller, request: Request, *, required: bool) -> Review:
    try:
        agent = choose.reviewer(caller.coding_agent, project.settings)
    except Inconclusive as error:
        if required:
            raise
        return skipped(request.contract, error.cause)
    if not agent:
        return skipped(request.contract)
    if not required and agent.presence().logged_in is False:
        return skipped(request.contract, f"{agent.options.name} is not logged in.")
    if request.gate.verdict.status == "red":
        return GATE_IS_RED
    workspace = project.workspace(request.target.parent, request.target.base)
    try:
        return _review(workspace, Reviewer(agent, caller, project.ledger), request)
    except diff.TooLarge as error:
        return Review(findings=[Finding.of(Inconclusive(error.cause, error.remedy, "review-too-large"))])


def review_bare_patch(repo: Repo | None, caller: AgentCaller, changes: list[Change], intent: Intent) -> Verdict:
    """Review a patch that applies to no tree here, so that there is nothing for the gate to judge."""
    gate = no_gate(changes, None)
    if not (agent := choose.reviewer("", caller.settings)):
        return combine(gate.verdict, skipped(Contract()), "red", caller)
    reviewer = Reviewer(agent, caller, ledger_anywhere(repo))
    left_out = parts.skipped(changes, caller.settings.review_ignore, None)
    prompt_context = PromptContext.of(caller.settings, repo, caller.emit)
    subject = Subject(changes, left_out, prompt_context, gate.for_prompt(), intent=intent)
    with tempfile.TemporaryDirectory(prefix="dietrich-") as empty:
        found = reviewer.without_unwanted(reviewer.read(subject, Path(empty)))
    verdict = combine(gate.verdict, found, "red", caller)
    return verdict.plus(not_checked=["The reviewer saw only the patch, not the files around it."])


def skipped(contract: Contract, why: str = "") -> Review:
    unjudged = [f"Nobody judged the subgoal: {text.one_line(goal, 300)}" for goal in contract.subgoals]
    return Review(skipped=f"No reviewer was asked: {why}" if why else "No reviewer was asked.", not_checked=unjudged)


def combine(gated: Verdict, found: Review, status: Status, caller: AgentCaller) -> Verdict:
    """Add the review to the gate's verdict. `status` is what a blocker or major finding of grade A or B makes of it."""
    findings = [
        one.but(status=status) if one.rule == "review" and one.is_significant else one for one in found.findings
    ]
    not_checked = [*filter(None, [found.skipped]), *found.not_checked, *caller.caveats]
    verdict = gated.but(findings=list(_waive(gated, found.agreed)), review_skipped=found.skipped, cost_usd=caller.cost)
    return verdict.plus(findings, not_checked=not_checked, evidence=found.evidence)


def _waive(gated: Verdict, agreed_tests: list[str]) -> Iterator[Finding]:
    for finding in gated.findings:
        if finding.rule in _WAIVABLE_RULES and finding.tests and set(finding.tests) <= set(agreed_tests):
            fix = "No fix is needed: the contract declared this change, and the reviewer agrees."
            finding = finding.but(status=None, severity="minor", fix=fix)
        yield finding


def _review(workspace: Workspace, reviewer: Reviewer, request: Request) -> Review:
    parent, base, tree, tip = request.target
    subgoals = request.contract.subgoals
    earlier = request.earlier
    if earlier and (earlier.base != base or earlier.subgoals != subgoals or not earlier.is_complete):
        earlier = None
    if earlier and earlier.tree == tree:
        return earlier
    survey = workspace.survey(base)
    changes = diff.changes(workspace.repo, base, tree, limited=True)
    messages = history.messages(workspace.repo, parent, tip) if tip else []
    subject = Subject(
        changes,
        skipped=parts.skipped(changes, workspace.settings.review_ignore, survey.tree),
        prompt_context=PromptContext.of(workspace.settings, workspace.repo, reviewer.caller.emit),
        gate_results=request.gate.for_prompt(),
        contract=request.contract,
        intent=request.intent,
        commit_messages=request.intent.commit_messages or messages,
        rules=survey.rules.for_paths(path for change in changes for path in change.paths),
        test_command=_baselines(workspace, request)[0].command.line if request.runs_tests else None,
        declared_tests=_declared_tests(workspace, request),
        files=Files(workspace.repo, tree),
        gaps=[finding for finding in request.gate.verdict.findings if finding.rule in ABOUT_THE_PROOF],
    )
    if earlier:
        unproven = [finding for finding in earlier.findings if finding.is_significant and finding.grade == "B"]
        subject = replace(subject, earlier=unproven, edits=diff.changes(workspace.repo, earlier.tree, tree))
    with workspace.reading(tree, reviewer.agent.hidden) as folder:
        found = reviewer.read(subject, folder).but(base=base, tree=tree, subgoals=subgoals)
    found = reviewer.without_unwanted(_with_proven_findings(found, earlier) if earlier else found)
    if subject.test_command:
        return proof.try_findings(workspace, subject.test_command, found)
    if any(finding.test for finding in found.findings):
        return found.but(
            not_checked=[*found.not_checked, "The reviewer's tests were not run; `dietrich review --exec` runs them."]
        )
    return found


def _declared_tests(workspace: Workspace, request: Request) -> list[str]:
    """Return the broken old tests that the contract named beforehand. No model can waive one that failed before."""
    broken = [name for one in request.gate.verdict.blocking if one.rule in _WAIVABLE_RULES for name in one.tests]
    if not (declared := [name for name in broken if mentions_test("\n".join(request.contract.test_changes), name)]):
        return []
    before = {name: test for one in _baselines(workspace, request) for name, test in one.result.tests.items()}
    return [name for name in declared if name in before and before[name].status == "passed"]


def _baselines(workspace: Workspace, request: Request) -> list[Baseline]:
    """Return the suites, first those in whose part of the repository the change lies."""
    changed = diff.changed_paths(workspace.repo, request.target.base, request.target.tree)
    found = suites.run_baselines(workspace, workspace.survey(request.target.base), changed)
    touched = suites.touched(found, changed)
    return sorted(found, key=lambda one: one not in touched)


def _with_proven_findings(found: Review, earlier: Review) -> Review:
    """A finding that a test has proven stands until that test passes, whatever the reviewer says now."""
    repeated = {finding.fingerprint for finding in found.findings if finding.test}
    kept = [one for one in earlier.findings if one.grade == "A" and one.test and one.fingerprint not in repeated]
    return found.but(findings=[*kept, *found.findings])
