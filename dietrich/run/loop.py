"""The main job: agree on a contract, then delegate, judge and hand back until the change lands or must stop."""

from functools import partial
from typing import NamedTuple

from dietrich.agents import choose
from dietrich.agents.prompts import render
from dietrich.base.errors import Inconclusive, UsageError
from dietrich.checkouts import outside
from dietrich.ledger import rounds
from dietrich.model.verdict import Finding, Verdict
from dietrich.run import proof_tests, pull_rules, stops
from dietrich.run.attempt import by_products, replies, saving
from dietrich.run.attempt.attempt import attempt, prepare
from dietrich.run.context import Context, NextStep, judge_candidate, leave_out_by_products, take_work
from dietrich.run.controls import amend
from dietrich.run.decide import decide, why_it_stopped
from dietrich.run.finish import finish
from dietrich.run.landing.landing import already_landed, land
from dietrich.run.plans import planning, steps
from dietrich.run.watch import UserEditWatcher, is_out_of_time, watching
from dietrich_adapters.agents.protocol import Reply
from dietrich_adapters.process import Cancelled


class TurnEnd(NamedTuple):
    objection: Verdict | None = None
    """Why the agent's work cannot be judged, if it cannot."""
    was_turned_away: bool = False
    """A usage limit costs no round."""


def run_loop(
    context: Context,
    confirm: planning.Confirm | None = None,
    early_turn: TurnEnd | None = None,
    next_step: NextStep | None = None,
) -> Verdict:
    """Take a new or resumed run to its end. `early_turn` is the one that its agent has just had."""
    context.state.start()
    user_edits = UserEditWatcher(context.project, context.record)
    try:
        with watching(context.project, context.record.number, partial(is_out_of_time, context)):
            verdict = already_landed(context)
            if not verdict:
                is_agreed = early_turn or _prepare(context, confirm)
                verdict = _rounds(context, early_turn, next_step) if is_agreed else stops.DECLINED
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


def _rounds(context: Context, early_turn: TurnEnd | None, next_step: NextStep | None) -> Verdict:
    state = context.state
    turn = early_turn or TurnEnd()
    while True:
        if state.record.step == "work" and not turn.objection:
            turn = take_turn(context)
        verdict = turn.objection
        if verdict is None:  # The agent has finished its work.
            leave_out_by_products(context)
            proof_tests.add_those_that_pass(context)
            if state.record.tree == state.record.base:
                verdict = stops.without_a_change(state.record)
            else:
                verdict = judge_candidate(context, next_step=next_step)
            if decide(state.record, verdict) == "land":
                verdict = land(context, verdict)
            state.end_round(verdict)
        if not turn.was_turned_away:
            rounds.end(context.project.ledger, state.record, verdict)
        if decide(state.record, verdict, bool(state.undelivered())) == "stop":
            return verdict.with_notes(*why_it_stopped(state.record, verdict))
        reasons = verdict.blocking or [found for found in verdict.findings if found.goes_back or found.is_proved]
        sentences = [] if verdict.blocking else ["The agent gets another round all the same."]
        sentences += [reason.what for reason in reasons[:3]]
        context.project.emit("verdict", f"{verdict.status}: {' '.join(sentences)}")
        state.hand_back(verdict)
        turn = TurnEnd()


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
        if follows := context.record.follows:
            context.state.set_aside(pull_rules.failures_of_the_base_branch(context.project, context.record, follows))
        if follows.occasion == "remarks" if follows else context.record.amends:
            amend.declare_own_tests(context)
    return context.record.contract is not None


def take_turn(context: Context) -> TurnEnd:
    """Call the coding agent, and store its work even after a kill."""
    state = context.state
    previous_round = state.record.round
    emit = context.project.emit
    agent = choose.installed(state.record.agent, context.project.settings)
    # An instruction that comes after this look may miss the brief, so it must count as undelivered.
    in_brief = max((order.id for order in state.undelivered()), default=state.record.delivered)

    def steering() -> dict[int, str]:
        return {order.id: render("steer", order=order) for order in state.undelivered() if order.id > in_brief}

    if finding := by_products.finding_for_the_agent(context.project.repo, state.record):
        state.add_objection(finding)
    with context.project.pool.for_agent(context.base.origin) as checkout:
        brief = prepare(context.assignment, agent, checkout)
        state.begin_round(brief, checkout.slot.folder)
        emit("round", f"Round {state.record.round} of {state.record.last_round}")
        emit("phase", f"Delegating to {choose.display_name(agent)}")
        outside.remember(checkout.origin, checkout.slot)
        checkout.slot.claim(state.record.number, state.record.created)  # It is the run's until the work is stored.
        try:
            done = attempt(context.assignment, checkout, brief, partial(context.caller.ask, agent), steering)
        except BaseException:
            take_work(state, checkout, saving.keep(state.record, checkout, was_cut_short=True))
            raise
        take_work(state, checkout, done.work)
    if (said := replies.without_tagged_lines(done.reply.text)) and not done.reply.failure:
        emit("say", said)
    verdict = _failure(context, done.reply) if done.reply.failure else done.objection
    state.end_turn(done.reply, changed=done.has_progressed, delivered=in_brief, is_complete=verdict is None)
    return TurnEnd(verdict, was_turned_away=verdict is not None and state.record.round == previous_round)


def _failure(context: Context, reply: Reply) -> Verdict:
    agent = choose.named(context.record.agent, context.project.settings)
    finding = Finding.of(choose.AgentFailed(agent, reply))
    if reply.failure == "timed-out":
        why = "That session was stopped, and this is a new one."
        fix = "Go on from the files as they are. Start nothing that waits for ever."
        context.state.add_objection(finding.but(why=why, fix=fix))
    return Verdict.of(finding.but(status="needs-you") if reply.failure == "over-budget" else finding)
