"""Gives the verdict on a change: first the gate, then the review.

The commands, the run, the hook and the bot all call `judge`, and differ only in their `Policy`.
The checks and the review are imported where they are needed, so that a result from the cache comes quickly.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from dietrich.git import diff
from dietrich.git.targets import Target
from dietrich.judge.gate_result import GateResult, Meanwhile, kept, no_gate
from dietrich.model.contract import Contract
from dietrich.model.intent import Intent, RunsTests
from dietrich.model.settings import Settings
from dietrich.model.verdict import Checked, Review, Status, Verdict
from dietrich.project import Project

if TYPE_CHECKING:
    from dietrich.agents.caller import AgentCaller

NO_CONTRACT = Contract()


class WithoutRunning(NamedTuple):
    """The gate reads the diff and any JUnit files, and runs none of the change's code."""

    why: str
    junit: tuple[Path, ...] = ()


class Policy(NamedTuple):
    gate: Literal["run", "skip"] | WithoutRunning | Verdict = "run"
    """A verdict is that of another CI job, which is taken in place of the gate's."""
    review: Literal["off", "if-available", "required", "keep"] = "off"
    """`keep` takes the earlier review as it is, and asks no model."""
    runs_review_tests: RunsTests = "never"
    reviews_during_suite: bool = False
    """The review may start once the likeliest tests have passed. The tests then run beside a process with a key."""
    review_status: Status = "needs-you"
    """What a reviewer's blocker or major finding makes of the verdict."""
    protected_status: Status | None = "needs-you"
    """What an edit to a protected path makes of the verdict. With None it is only a remark."""

    @classmethod
    def for_people(cls, settings: Settings, review: bool) -> "Policy":
        """The hook and the bot judge people's work. They need no model, and a model's finding is red only if strict."""
        policy = cls(review="if-available" if review else "off", runs_review_tests="if-confined")
        return policy._replace(review_status="red") if settings.strict else policy._replace(protected_status=None)


def judge(
    project: Project,
    target: Target,
    policy: Policy,
    contract: Contract = NO_CONTRACT,
    caller: "AgentCaller | None" = None,
    earlier: Review | None = None,
    intent: Intent | None = None,
    meanwhile: Meanwhile | None = None,
) -> tuple[Verdict, Review | None]:
    """Return the verdict, and the review to pass as `earlier` when the same work is judged again."""
    if not contract.outcome:  # A run's contract has them from its plan.
        contract = contract.but(unrelated_failures=project.ledger.failures_set_aside())
    if policy.review == "off":
        return _gate(project, target, policy, contract).verdict, earlier
    from dietrich.agents.caller import AgentCaller
    from dietrich.judge import review
    from dietrich.judge.review.request import Request

    caller = caller or AgentCaller(project.settings, project.emit, project.cancel)
    request = Request(
        target, contract, earlier, policy.runs_review_tests, policy.review == "required", intent or Intent()
    )
    with review.Reviewing(project, caller, request) as reviewing:

        def start_early(so_far: GateResult) -> None:
            if policy.reviews_during_suite and policy.review != "keep":
                reviewing.start(so_far)
            if meanwhile:
                meanwhile(so_far)

        gate = _gate(project, target, policy, contract, start_early)
        if policy.gate == "skip" and not gate.verdict.files:
            return gate.verdict, earlier
        found = (earlier or review.skipped(contract)) if policy.review == "keep" else reviewing.finish(gate)
    verdict = review.combine(gate.verdict, found, policy.review_status, caller)
    if contract.repairs_tests:
        verdict = review.with_consent_to_repair(verdict, found)
    return verdict, earlier if found is review.GATE_IS_RED else found


def _gate(
    project: Project,
    target: Target,
    policy: Policy,
    contract: Contract,
    meanwhile: Meanwhile | None = None,
) -> GateResult:
    match policy.gate:
        case Verdict() as given:
            gate = GateResult(verdict=given, checked=[Checked(what=line) for line in given.evidence])
        case WithoutRunning(why, junit):
            from dietrich.judge.gate import gate_without_running

            gate = gate_without_running(project.base(target.parent, target.base), target.tree, junit, why)
        case "skip":
            # A diff that is too large for a required review is a wrong call. Otherwise it becomes a finding.
            changes = diff.changes(project.repo, target.base, target.tree, limited=policy.review == "required")
            gate = no_gate(changes, target.tree)
        case _:
            gate = _kept_or_run(project, target, contract, meanwhile)
            if gate.passing_again:
                project.ledger.take_back(gate.passing_again)
    return _with_protected_status(gate, policy.protected_status)


def _kept_or_run(project: Project, target: Target, contract: Contract, meanwhile: Meanwhile | None) -> GateResult:
    if result := kept(project.cache(target.parent, target.base), target.tree, contract):
        return result
    from dietrich.judge.gate import run_gate

    return run_gate(project.base(target.parent, target.base), target.tree, contract, meanwhile)


def _with_protected_status(gate: GateResult, status: Status | None) -> GateResult:
    """This also raises a remark again, because another CI job's verdict may have been made without --strict."""
    if not any(finding.rule == "protected-path" for finding in gate.verdict.findings):
        return gate
    weight = {"status": status, "severity": "blocker" if status else "minor"}
    findings = [found.but(**weight) if found.rule == "protected-path" else found for found in gate.verdict.findings]
    return gate.but(verdict=gate.verdict.but(findings=findings).plus())
