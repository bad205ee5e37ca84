"""One turn of the coding agent: it gets the brief in its own checkout, and what it writes there is kept."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial

from dietrich.agents import choose
from dietrich.agents.prompts import render
from dietrich.base import text
from dietrich.model.reserved import NOTES, SCRATCH
from dietrich.model.verdict import Finding, Verdict
from dietrich.run import briefing, exact_commit, replies, saving
from dietrich.run.context import Context
from dietrich.runner import services
from dietrich_adapters.agents.protocol import Agent, Call, Reply


def attempt(context: Context) -> Verdict | None:
    """Return None if the work is ready to be judged, and otherwise a verdict that says why it is not."""
    state = context.state
    emit = context.project.emit
    start = state.record.tree
    agent = choose.installed(state.record.agent, context.project.settings)
    # An instruction that comes after this look may miss the brief, so it must count as undelivered.
    in_brief = max((one.id for one in state.undelivered()), default=state.record.delivered)
    exact_commit.tell_the_agent(context)
    brief = _prepare(context, agent)
    state.begin_round(brief)
    emit("round", f"Round {state.record.round} of {state.record.last_round}")
    emit("phase", f"Delegating to {choose.display_name(agent)}")
    reply = _call(context, agent, brief, in_brief)
    if (said := replies.without_tagged_lines(reply.text)) and not reply.failure:
        emit("say", said)
    changed = exact_commit.has_progressed(context, start)
    objection = replies.objection_in(reply.text, state.record.objections)
    if reply.denied and not changed and not objection:
        reply.fail("denied", text.some(reply.denied))
    verdict = _failure(context, reply) if reply.failure else objection
    state.end_turn(reply, changed=changed, delivered=in_brief, is_complete=verdict is None)
    return verdict


def _prepare(context: Context, agent: Agent) -> str:
    """Fill the agent's checkout, and return the brief, which is written meanwhile."""
    settings = context.project.settings
    checkout = context.workspace.agent_checkout
    fallbacks = [choose.named(spec, settings) for spec in settings.fallback]  # One may take over during this turn.
    hidden = [NOTES, *(name for one in (agent, *fallbacks) for name in one.hidden)]
    briefing.baselines(context)  # The tests must not run at the same time as the checkout's `setup` command.
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(checkout.load_without, context.record.tree, hidden)
        brief = briefing.brief(context, agent)
        loading.result()
    context.prompt_context.copy_pages_into(checkout.path)
    (checkout.path / SCRATCH).mkdir(exist_ok=True)
    return brief


def _call(context: Context, agent: Agent, brief: str, in_brief: int) -> Reply:
    settings = context.project.settings
    checkout = context.workspace.agent_checkout

    def steering() -> dict[int, str]:
        return {one.id: render("steer", order=one) for one in context.state.undelivered() if one.id > in_brief}

    checks = briefing.gate_commands(context)
    # With the network allowed, the checks may also reach the services that they need, unless they must be confined.
    trusted = [*settings.agent_commands, *(checks if settings.agent_network and not settings.sandbox else [])]
    saving.begin_turn(context.state, checkout)
    reply = None
    try:
        # If each suite has its own services, the agent gets them too. A shared one it must not start or stop.
        with services.running(checkout) if settings.parallel_tests else nullcontext(dict[str, str]()) as variables:
            call = Call(
                "work",
                brief,
                checkout.path,
                checkout.env | variables,
                settings.timeout,
                context.record.round,
                session=context.record.session,
                commands=[*checks, *briefing.lint_commands(context), *briefing.allowed_commands(context)],
                trusted_commands=trusted,
                writable=checkout.writable,
                network=settings.agent_network,
                silence=settings.silence,
                steering=steering,
            )
            reply = context.caller.ask(agent, call, partial(briefing.brief, context))
    finally:
        saving.save_work(context.state, checkout, was_cut_short=not reply or bool(reply.failure))
    return reply


def _failure(context: Context, reply: Reply) -> Verdict:
    agent = choose.named(context.record.agent, context.project.settings)
    finding = Finding.of(choose.AgentFailed(agent, reply))
    if reply.failure == "timed-out":
        why = "That session was stopped, and this is a new one."
        fix = "Go on from the files as they are. Start nothing that waits for ever."
        context.state.add_objection(finding.but(why=why, fix=fix))
    return Verdict.of(finding.but(status="needs-you") if reply.failure == "over-budget" else finding)
