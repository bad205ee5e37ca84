"""Has a model review a change, drops what the user does not want to hear, and runs the tests that prove a finding."""

import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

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
from dietrich.model.events import Emit
from dietrich.model.intent import Intent
from dietrich.model.rules import ABOUT_THE_PROOF
from dietrich.model.verdict import Finding, Review, Status, Verdict
from dietrich.project import Project, ledger_anywhere
from dietrich.voice.context import PromptContext
from dietrich.workspace import Workspace, suites
from dietrich.workspace.baseline import Baseline
from dietrich_adapters.agents.protocol import Agent

GATE_IS_RED = Review(skipped="The change was not reviewed, because the gate is red.")
_WAIVABLE_RULES = ("test-changed", "test-removed")


class Request(NamedTuple):
    target: Target
    contract: Contract
    earlier: Review | None
    """After an earlier review of the same work, only its findings and the new edits are judged."""
    runs_tests: bool
    is_required: bool
    intent: Intent


class Reviewing:
    """One review. The model reads in another thread, so that the tests can run meanwhile."""

    def __init__(self, project: Project, caller: AgentCaller, request: Request) -> None:
        self._project = project
        self._caller = caller
        self._request = request
        self._thread = ThreadPoolExecutor(1)
        self._result: Callable[[], Review] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error and not isinstance(error, Exception):
            self._caller.cancel.set()  # After Ctrl-C or a signal, nobody waits for the model.
        self._thread.shutdown()

    def start(self, gate: GateResult) -> None:
        """Start the review with what the gate knows so far."""
        self._result = self._begin(gate)

    def finish(self, gate: GateResult) -> Review:
        """A review that has started is paid for, so it counts even if the gate has turned red since."""
        return (self._result or self._begin(gate))()

    def _begin(self, gate: GateResult) -> Callable[[], Review]:
        """Return a function that waits for the review, and then runs the reviewer's tests."""
        request = self._request
        agent = self._agent()
        if isinstance(agent, Review):
            return lambda: agent
        if gate.verdict.status == "red":
            return lambda: GATE_IS_RED
        _, base, tree, _ = request.target
        earlier = request.earlier if _still_applies(request) else None
        if earlier and earlier.tree == tree:
            return lambda: earlier
        workspace = self._project.workspace(request.target.parent, base)
        reviewer = Reviewer(agent, self._caller, self._project.ledger)
        try:
            subject = _subject(workspace, request, gate, earlier, self._caller.emit)
        except diff.TooLarge as error:
            finding = Finding.of(Inconclusive(error.cause, error.remedy, "review-too-large"))
            return lambda: Review(findings=[finding])

        def read() -> Review:
            with workspace.reading(tree, agent.hidden) as folder:
                found = reviewer.read(subject, folder).but(base=base, tree=tree, subgoals=request.contract.subgoals)
            return reviewer.without_unwanted(_with_proven_findings(found, earlier) if earlier else found)

        reading = self._thread.submit(read)
        return lambda: _with_tests_run(workspace, subject.test_command, reading.result())

    def _agent(self) -> Agent | Review:
        """Return the reviewer, or else a review that says why none is asked."""
        contract = self._request.contract
        try:
            agent = choose.reviewer(self._caller.coding_agent, self._project.settings)
        except Inconclusive as error:
            if self._request.is_required:
                raise
            return skipped(contract, error.cause)
        if agent and not self._request.is_required and agent.presence().logged_in is False:
            return skipped(contract, f"{agent.options.name} is not logged in.")
        return agent or skipped(contract)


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


def _still_applies(request: Request) -> bool:
    """Tell whether the earlier review was a whole one, with the same base and the same subgoals."""
    earlier = request.earlier
    if not earlier or not earlier.is_complete:
        return False
    return earlier.base == request.target.base and earlier.subgoals == request.contract.subgoals


def _subject(workspace: Workspace, request: Request, gate: GateResult, earlier: Review | None, emit: Emit) -> Subject:
    parent, base, tree, tip = request.target
    survey = workspace.survey(base)
    changes = diff.changes(workspace.repo, base, tree, limited=True)
    messages = history.messages(workspace.repo, parent, tip) if tip else []
    subject = Subject(
        changes,
        skipped=parts.skipped(changes, workspace.settings.review_ignore, survey.tree),
        prompt_context=PromptContext.of(workspace.settings, workspace.repo, emit),
        gate_results=gate.for_prompt(),
        contract=request.contract,
        intent=request.intent,
        commit_messages=request.intent.commit_messages or messages,
        rules=survey.rules.for_paths(path for change in changes for path in change.paths),
        test_command=_baselines(workspace, request)[0].command.line if request.runs_tests else None,
        declared_tests=_declared_tests(workspace, request, gate),
        files=Files(workspace.repo, tree),
        gaps=[finding for finding in gate.verdict.findings if finding.rule in ABOUT_THE_PROOF],
    )
    if earlier:
        unproven = [finding for finding in earlier.findings if finding.is_significant and finding.grade == "B"]
        subject = replace(subject, earlier=unproven, edits=diff.changes(workspace.repo, earlier.tree, tree))
    return subject


def _with_tests_run(workspace: Workspace, command: str | None, found: Review) -> Review:
    if command:
        return proof.try_findings(workspace, command, found)
    if any(finding.test for finding in found.findings):
        return found.but(
            not_checked=[*found.not_checked, "The reviewer's tests were not run; `dietrich review --exec` runs them."]
        )
    return found


def _declared_tests(workspace: Workspace, request: Request, gate: GateResult) -> list[str]:
    """Return the broken old tests that the contract named beforehand. No model can waive one that failed before."""
    broken = [name for one in gate.verdict.blocking if one.rule in _WAIVABLE_RULES for name in one.tests]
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
