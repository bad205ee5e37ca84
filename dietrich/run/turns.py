"""Gives the coding agent its turn, and stores what comes of it, also after a pause or a kill."""

from functools import partial

from dietrich.agents import choose
from dietrich.agents.prompts import render
from dietrich.checkouts import outside
from dietrich.model.verdict import Finding, Verdict
from dietrich.run.attempt import by_products, replies, saving
from dietrich.run.attempt.attempt import attempt, prepare
from dietrich.run.context import Context, take_work
from dietrich_adapters.agents.protocol import Reply


def take_turn(context: Context) -> Verdict | None:
    """Return None if the work is ready to be judged, and otherwise a verdict that says why it is not."""
    state = context.state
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
    return verdict


def _failure(context: Context, reply: Reply) -> Verdict:
    agent = choose.named(context.record.agent, context.project.settings)
    finding = Finding.of(choose.AgentFailed(agent, reply))
    if reply.failure == "timed-out":
        why = "That session was stopped, and this is a new one."
        fix = "Go on from the files as they are. Start nothing that waits for ever."
        context.state.add_objection(finding.but(why=why, fix=fix))
    return Verdict.of(finding.but(status="needs-you") if reply.failure == "over-budget" else finding)
