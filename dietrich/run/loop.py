"""The main job: agree on a contract, then delegate, judge and hand back until the change lands or must stop."""

from dietrich.agents import choose
from dietrich.base.errors import Inconclusive, UsageError
from dietrich.ledger import rounds
from dietrich.model.verdict import Finding, Verdict
from dietrich.run import stops
from dietrich.run.context import Context, judge_candidate, leave_out_by_products
from dietrich.run.controls import amend
from dietrich.run.decide import decide, why_it_stopped
from dietrich.run.finish import finish
from dietrich.run.landing.landing import already_landed, land
from dietrich.run.plans import planning, steps
from dietrich.run.turns import take_turn
from dietrich.run.user_edits import UserEditWatcher
from dietrich.run.watch import is_out_of_time, watching
from dietrich_adapters.process import Cancelled


def run_loop(context: Context, confirm: planning.Confirm | None = None) -> Verdict:
    """Take a new or resumed run to its end."""
    context.state.start()
    user_edits = UserEditWatcher(context.project, context.record)
    try:
        with watching(context):
            verdict = already_landed(context) or (_rounds(context) if _prepare(context, confirm) else stops.DECLINED)
    except Inconclusive as error:
        if error.disk_is_full:
            raise  # The run stays interrupted, with its work where it is.
        verdict = Verdict.of(Finding.of(error))
    except UsageError as error:  # Only the chosen agent has shown that a setting is wrong.
        finish(context, Verdict.of(Finding.of(Inconclusive(error.cause, error.remedy))))
        raise
    except Cancelled:
        verdict = stops.OUT_OF_TIME if is_out_of_time(context) else stops.PAUSED
    return finish(context, verdict, user_edits.notes())


def _rounds(context: Context) -> Verdict:
    state = context.state
    while True:
        previous_round = state.record.round
        verdict = take_turn(context) if state.record.step == "work" else None
        was_turned_away = verdict is not None and state.record.round == previous_round
        if verdict is None:  # The agent has finished its work.
            leave_out_by_products(context)
            verdict = stops.UNCHANGED if state.record.tree == state.record.base else judge_candidate(context)
            if decide(state.record, verdict) == "land":
                verdict = land(context, verdict)
            state.end_round(verdict)
        if not was_turned_away:  # A usage limit costs no round.
            rounds.end(context.project.ledger, state.record, verdict)
        if decide(state.record, verdict, bool(state.undelivered())) == "stop":
            return verdict.with_notes(*why_it_stopped(state.record, verdict))
        reasons = verdict.blocking or [finding for finding in verdict.findings if finding.goes_back]
        context.project.emit("verdict", f"{verdict.status}: {' '.join(reason.what for reason in reasons[:3])}")
        state.hand_back(verdict)


def _prepare(context: Context, confirm: planning.Confirm | None) -> bool:
    """Check the agents before any money is spent, and agree on the contract. Return False if the user declines it."""
    settings = context.project.settings
    context.state.use_agent(context.record.agent or choose.default(settings))
    choose.usable(context.record.agent, settings)
    choose.reviewer(context.record.agent, settings)
    is_planned = context.record.contract is not None
    if not is_planned:
        planning.agree(context, choose.for_role(settings.planner, context.record.agent, settings), confirm)
    steps.store(context)
    steps.announce(context)
    if is_planned and not context.record.round:
        planning.test_the_base(context)
        if context.record.amends:
            amend.declare_own_tests(context)
    return context.record.contract is not None
