"""Has a model review a change, drops what the user does not want to hear, and runs the tests that prove a finding."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Self

from dietrich.agents import choose
from dietrich.agents.caller import AgentCaller
from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.checkouts import bare
from dietrich.git import Change, Repo, diff
from dietrich.judge.gate_result import GateResult, no_gate
from dietrich.judge.review import parts, proof, suggestions
from dietrich.judge.review.request import WAIVABLE_RULES, Request, subject_of
from dietrich.judge.review.reviewer import Reviewer, Subject
from dietrich.judge.review.trial import Trials
from dietrich.model.contract import Contract
from dietrich.model.intent import Intent
from dietrich.model.verdict import Finding, ProofTest, Review, Status, Verdict
from dietrich.project import Project, ledger_anywhere
from dietrich.suites.base import Base
from dietrich.voice.context import PromptContext
from dietrich_adapters.agents.protocol import Agent
from dietrich_adapters.ecosystems import paths

GATE_IS_RED = Review(skipped="The change was not reviewed, because the gate is red.")


class Reviewing:
    """One review, which may start in another thread while the suite runs."""

    def __init__(self, project: Project, caller: AgentCaller, request: Request) -> None:
        self._project = project
        self._caller = caller
        self._request = request
        self._base = project.base(request.target.parent, request.target.base)
        self._thread = ThreadPoolExecutor(1)
        self._started: tuple[Agent, Subject, Future[Review]] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error and not isinstance(error, Exception):
            self._caller.cancel.set()  # After Ctrl-C or a signal, nobody waits for the model.
        self._thread.shutdown()

    def start(self, gate: GateResult) -> None:
        """Start the review with what the gate knows so far, unless it must first hear which old tests have broken."""
        edits_tests = any(paths.is_test(file.path) and file.removed for file in gate.verdict.files)
        if edits_tests or self._request.contract.test_changes:
            return
        if not isinstance(prepared := self._prepare(gate), Review):
            agent, subject = prepared
            self._started = agent, subject, self._thread.submit(self._read, agent, subject)
            self._thread.shutdown(wait=False)

    def finish(self, gate: GateResult) -> Review:
        """A review that has started is paid for, so it counts even if the gate has turned red since."""
        if self._started:
            agent, subject, reading = self._started
            self._caller.emit("phase", "Waiting for the review")
            return self._with_tests_run(agent, subject, reading.result())
        if isinstance(prepared := self._prepare(gate), Review):
            return prepared
        agent, subject = prepared
        return self._with_tests_run(agent, subject, self._read(agent, subject))

    def _prepare(self, gate: GateResult) -> tuple[Agent, Subject] | Review:
        """Return whom to ask and about what, or else the review for which no model is needed."""
        request = self._request
        try:
            agent = choose.reviewer(self._caller.coding_agent, self._project.settings)
        except Inconclusive as error:
            if request.is_required:
                raise
            return skipped(request.contract, error.cause)
        if not agent:
            return skipped(request.contract)
        if not request.is_required and agent.presence().logged_in is False:
            return skipped(request.contract, f"{agent.options.name} is not logged in.")
        if gate.verdict.status == "red":
            return GATE_IS_RED
        if (earlier := request.usable_earlier) and earlier.tree == request.target.tree:
            return Reviewer(agent, self._caller, self._project.ledger).without_unwanted(earlier)
        try:
            return agent, subject_of(self._base, request, gate, self._caller.emit)
        except diff.TooLarge as error:
            return Review(findings=[Finding.of(Inconclusive(error.cause, error.remedy, "review-too-large"))])

    def _read(self, agent: Agent, subject: Subject) -> Review:
        """This runs no test, so it can be done beside the suite."""
        target = self._request.target
        reviewer = Reviewer(agent, self._caller, self._project.ledger)
        with self._checkout(agent) as folder:
            found = reviewer.read(subject, folder)
        found = found.but(base=target.base, tree=target.tree, subgoals=self._request.contract.subgoals)
        earlier = self._request.earlier
        return reviewer.without_unwanted(_with_proved_findings(found, earlier) if earlier else found)

    def _checkout(self, agent: Agent) -> AbstractContextManager[Path]:
        target = self._request.target
        return bare.for_reading(self._project.repo, target.tree, target.parent, agent.hidden)

    def _with_tests_run(self, agent: Agent, subject: Subject, found: Review) -> Review:
        replaced = suggestions.replaced_lines(found.findings)
        has_tests = any(finding.test for finding in found.findings)
        if not has_tests and not replaced:
            return found

        def repair(faulty: list[proof.Tried]) -> list[ProofTest | None]:
            with self._checkout(agent) as folder:
                return Reviewer(agent, self._caller, self._project.ledger).repair(subject, folder, faulty)

        try:
            trials = Trials(self._base_for_tests(), [change.path for change in subject.changes], replaced)
            found = proof.try_findings(trials, found, repair, subject.has_purpose)
            return suggestions.try_all(trials, found)
        except Inconclusive as error:
            if error.disk_is_full:
                raise
            unrun = [f"The reviewer's tests were not run. {error.cause} {error.remedy}"] if has_tests else []
            return found.but(not_checked=[*found.not_checked, *unrun])

    def _base_for_tests(self) -> Base:
        """A reviewer's test is never the user's own code, though the change may be."""
        if self._request.runs_tests == "never":
            raise Inconclusive("None of the change's code runs here.", "`dietrich review --exec` runs them.")
        base = self._project.base(self._request.target.parent, self._request.target.base, is_foreign=True)
        if self._request.runs_tests == "if-confined" and not base.origin.confinement:
            raise Inconclusive("The sandbox is switched off.", "`dietrich review --exec` runs them without it.")
        return base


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
    findings = []
    for finding in found.findings:
        counts = finding.rule == "review" and finding.is_significant
        findings.append(finding.but(status=status) if counts else finding)
    not_checked = [*filter(None, [found.skipped]), *found.not_checked, *caller.caveats]
    verdict = gated.but(findings=list(_waive(gated, found.agreed)), review_skipped=found.skipped, cost_usd=caller.cost)
    return verdict.plus(findings, not_checked=not_checked, evidence=found.evidence)


def _waive(gated: Verdict, agreed_tests: list[str]) -> Iterator[Finding]:
    for finding in gated.findings:
        if finding.rule in WAIVABLE_RULES and finding.tests and set(finding.tests) <= set(agreed_tests):
            finding = finding.as_waived("the reviewer agrees that the task asks for this")
        yield finding


def with_consent_to_repair(verdict: Verdict, found: Review) -> Verdict:
    """Tests that could not start have no old results to compare with, so a review without objection decides."""
    if found.skipped or not found.is_complete or any(finding.is_significant for finding in found.findings):
        return verdict
    findings = []
    for finding in verdict.findings:
        if finding.is_repair:
            finding = finding.as_waived("the reviewer agrees to the repair")
        findings.append(finding)
    return verdict.but(findings=findings).plus()


def _with_proved_findings(found: Review, earlier: Review) -> Review:
    """A finding that a test has proved stands until that test passes, whatever the reviewer says now."""
    proved = [finding for finding in earlier.findings if finding.is_proved or finding.is_old_fault]
    tests = [finding.test for finding in proved]
    known = [(finding.fingerprint, finding.what) for finding in proved]
    new = [
        finding
        for finding in found.findings
        if finding.test not in tests and (finding.fingerprint, finding.what) not in known
    ]
    return found.but(findings=[*proved, *new])
