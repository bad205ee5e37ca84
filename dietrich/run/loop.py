"""The main job: brief, delegate, snapshot, gate, land."""

from dietrich.brief import agents
from dietrich.errors import CannotTell
from dietrich.run import briefing, ending
from dietrich.run.attend import Run
from dietrich.run.delegate import delegate
from dietrich.run.landing import land
from dietrich.verdict import Finding, Verdict
from dietrich_adapters.process import Halted

IDLE_ROUNDS = 2
UNCHANGED = Finding(
    rule="no-change",
    status="red",
    what="The agent changed nothing.",
    why="A run is there for a change, and files that git ignores are no part of one.",
    fix="Make the change that the contract asks for, or say why it cannot be made.",
)


def pursue(run: Run, confirm: briefing.Confirm | None = None) -> Verdict:
    """Take a new or resumed run to its end."""
    run.case.state, bystander = "running", ending.Bystander(run)
    run.save()
    try:
        verdict = _rounds(run) if _prepare(run, confirm) else Verdict(state="discarded").plus([ending.DECLINED])
    except CannotTell as error:
        verdict = Verdict().plus([Finding.of(error)])
    except Halted:
        verdict = Verdict(state="paused").plus([ending.PAUSED])
    return ending.close(run, verdict, bystander.notes())


def _prepare(run: Run, confirm: briefing.Confirm | None) -> bool:
    case, settings = run.case, run.settings
    case.agent = case.agent or agents.default(settings)
    agents.installed(case.agent, settings)
    if not case.contract:
        contract = briefing.settle_contract(run, agents.for_role(settings.planner, case.agent, settings))
        case.contract = confirm(contract, run.survey()) if confirm else contract
        run.save()
    return case.contract is not None


def _rounds(run: Run) -> Verdict:
    case = run.case
    while True:
        if case.step == "work" and (stop := delegate(run)):
            verdict = Verdict().plus([stop])
        else:
            case.step = "judge"
            run.save()
            verdict = Verdict().plus([UNCHANGED]) if case.tree == case.base else run.gate()
        if verdict.status == "green":
            verdict = land(run, verdict)
        if not _goes_back(run, verdict):
            return verdict
        run.emit("verdict", f"{verdict.status}: {' '.join(finding.what for finding in verdict.blocking[:3])}")
        case.verdict, case.step = verdict, "work"
        run.save()


def _goes_back(run: Run, verdict: Verdict) -> bool:
    """Red, a stall and any failing test go back while rounds remain; another needs-you from the gate goes once."""
    case, rules = run.case, {finding.rule for finding in verdict.blocking}
    if case.round >= case.last_round or case.idle_rounds >= IDLE_ROUNDS or rules & {"blocked", "agent-over-budget"}:
        return False
    fresh = {f.rule for f in verdict.blocking if f.status == "needs-you"} - set(case.handed_back)
    case.handed_back += sorted(fresh)
    return verdict.status == "red" or bool(fresh or rules & {"known-failure", "agent-timed-out"})
