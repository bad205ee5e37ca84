"""Gate, then review, into one verdict. All three doors come through here."""

from collections.abc import Iterator

from dietrich.agents import choose
from dietrich.agents.caller import AgentCaller
from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.git import diff
from dietrich.judge.review import review
from dietrich.judge.review.reviewer import Reviewer
from dietrich.ledger import Ledger
from dietrich.model.contract import Contract, names
from dietrich.model.verdict import Finding, Review, Status, Verdict
from dietrich.workspace import Workspace
from dietrich.workspace.baseline import run_baseline

WAIVABLE = ("test-changed", "test-removed")
NOBODY = "No reviewer was asked"
NO_TESTS = "The tests were not run; `dietrich check` runs them."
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
        return Review(findings=[Finding.of(Inconclusive(error.cause, error.remedy, "review-too-large"))])


def if_available(workspace: Workspace, base: str, tree: str, gated: Verdict, caller: AgentCaller) -> Review:
    """For the hook and the bot, which are useful with no model too. They run no test of a reviewer's."""
    settings = workspace.settings
    try:
        agent = choose.reviewer("", settings)
    except Inconclusive as error:
        return Review(not_checked=[f"{NOBODY}: {error.cause}"])
    if agent and agent.presence().logged_in is False:
        return Review(not_checked=[f"{NOBODY}: {agent.options.name} is not logged in."])
    reviewer = Reviewer(agent, caller.ask, settings, Ledger(workspace.repo.common_dir), caller.emit) if agent else None
    return second_opinion(workspace, base, tree, Contract(), gated, reviewer, may_run=False)


def for_people(workspace: Workspace, base: str, tree: str, gated: Verdict, caller: AgentCaller) -> Verdict:
    """The hook and the bot judge people's work, so a model's findings make it red only under `strict`."""
    found = if_available(workspace, base, tree, gated, caller)
    verdict = merged(gated, found, "red" if workspace.settings.strict else "needs-you")
    return verdict.plus(not_checked=caller.caveats).but(cost_usd=caller.cost)


def was_reviewed(verdict: Verdict) -> bool:
    return not any(line.startswith((NOBODY, *NOT_WORTH_IT.not_checked)) for line in verdict.not_checked)


def _in_question(workspace: Workspace, base: str, contract: Contract, gated: Verdict) -> list[str]:
    """The old tests that the contract named beforehand. No model can waive one that was failing at the base."""
    broken = [name for finding in gated.blocking if finding.rule in WAIVABLE for name in finding.tests]
    if not (declared := [name for name in broken if names("\n".join(contract.test_changes), name)]):
        return []
    before = run_baseline(workspace, workspace.survey(base)).result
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
