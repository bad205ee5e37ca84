"""The main job: brief, delegate, snapshot, gate, review, land."""

from dietrich.agents import choose
from dietrich.base.errors import DietrichError, Inconclusive
from dietrich.model.verdict import Finding, Verdict
from dietrich.run import briefing, finish, replies, stops
from dietrich.run.attempt import delegate
from dietrich.run.context import Run
from dietrich.run.decide import goes_back, why_it_stopped
from dietrich.run.landing import already_landed, land
from dietrich.run.user_edits import UserEditWatcher
from dietrich.run.watch import is_out_of_time, watching
from dietrich_adapters.process import Halted


def run_loop(run: Run, confirm: briefing.Confirm | None = None) -> Verdict:
    """Take a new or resumed run to its end."""
    run.case.state = "running"
    run.save()
    watcher = UserEditWatcher(run)
    try:
        with watching(run):
            verdict = already_landed(run) or (_rounds(run) if _prepare(run, confirm) else stops.DECLINED)
    except Inconclusive as error:
        if error.is_full_disk:
            raise  # the run stays interrupted, with its work where it is
        verdict = Verdict().plus([Finding.of(error)])
    except DietrichError as error:  # a setting that only the chosen agent shows to be wrong
        finish.close(run, Verdict().plus([Finding.of(Inconclusive(error.cause, error.remedy))]), [])
        raise
    except Halted:
        verdict = stops.OUT_OF_TIME if is_out_of_time(run) else stops.PAUSED
    return finish.close(run, verdict, watcher.notes())


def _prepare(run: Run, confirm: briefing.Confirm | None) -> bool:
    case = run.case
    settings = run.settings
    case.agent = case.agent or choose.default(settings)
    choose.installed(case.agent, settings)
    choose.reviewer(case.agent, settings)
    if not case.contract:
        contract = briefing.settle_contract(run, choose.for_role(settings.planner, case.agent, settings))
        case.contract = confirm(contract, run.survey()) if confirm else contract
        run.save()
    return case.contract is not None


def _rounds(run: Run) -> Verdict:
    case = run.case
    while True:
        if case.step == "work" and (stop := delegate(run)):
            verdict = stop
        else:
            verdict = stops.UNCHANGED if case.tree == case.base else run.judge()
            verdict = land(run, verdict) if verdict.status == "green" else verdict
            replies.record(run, verdict)
            case.objections = [finding for finding in verdict.blocking if finding.status != "inconclusive"]
        if not goes_back(run, verdict):
            return verdict.but(notes=[*verdict.notes, *why_it_stopped(run, verdict)])
        run.emit("verdict", f"{verdict.status}: {' '.join(finding.what for finding in verdict.blocking[:3])}")
        case.verdict = verdict
        case.step = "work"
        run.save()
