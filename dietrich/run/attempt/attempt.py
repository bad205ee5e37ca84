"""The coding agent gets the brief in its own checkout, and what it writes there is kept."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

from dietrich.agents import choose
from dietrich.base import text
from dietrich.checkouts.checkout import Checkout
from dietrich.model.reserved import NOTES, SCRATCH
from dietrich.model.verdict import Verdict
from dietrich.run.attempt import briefing, by_products, replies, saving
from dietrich.run.attempt.assignment import Assignment
from dietrich.run.attempt.saving import Work
from dietrich.runner import services
from dietrich.runner.job import carried_by
from dietrich_adapters.agents.protocol import Agent, Call, Reply

Ask = Callable[[Call, Callable[[Agent], str]], Reply]
"""Makes the call. If another agent takes over, the second argument writes its brief."""
Steering = Callable[[], dict[int, str]]


@dataclass(frozen=True)
class Attempt:
    reply: Reply
    work: Work
    has_progressed: bool
    objection: Verdict | None
    """The agent says that it is blocked, or disputes the review."""


def prepare(assignment: Assignment, agent: Agent, checkout: Checkout) -> str:
    """Fill the agent's checkout, and return the brief, which is written meanwhile."""
    settings = assignment.project.settings
    fallbacks = [choose.named(spec, settings) for spec in settings.fallback]  # One may take over during this turn.
    hidden = [NOTES, *(name for possible in (agent, *fallbacks) for name in possible.hidden)]
    # The tests on the base come first, because they must not run at the same time as the checkout's `setup` command.
    generated = carried_by(baseline.job for baseline in assignment.baselines)
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(checkout.load_without, assignment.record.tree, hidden, generated)
        brief = briefing.brief(assignment, agent)
        loading.result()
    assignment.prompt_context.copy_pages_into(checkout.path)
    (checkout.path / SCRATCH).mkdir(exist_ok=True)
    return brief


def attempt(assignment: Assignment, checkout: Checkout, brief: str, ask: Ask, steering: Steering) -> Attempt:
    """The work is under a ref when this returns. If this raises, the work still lies in the checkout."""
    record = assignment.record
    # If each suite has its own services, the agent gets them too. A shared one it must not start or stop.
    has_own_services = assignment.project.settings.parallel_tests
    with services.running(checkout) if has_own_services else nullcontext(dict[str, str]()) as variables:
        reply = ask(_call(assignment, checkout, brief, variables, steering), partial(briefing.brief, assignment))
    work = saving.keep(record, checkout, was_cut_short=bool(reply.failure))
    has_progressed = by_products.has_progressed(assignment, work.tree)
    messages = [*reply.earlier_messages, reply.text]
    objections = [replies.objection_in(message, record.objections) for message in messages]
    objection = next(filter(None, objections), None)
    reply.text = "\n\n".join(messages)
    if reply.denied and not has_progressed and not objection:
        reply.fail("denied", text.some(reply.denied))
    return Attempt(reply, work, has_progressed, objection)


def _call(
    assignment: Assignment, checkout: Checkout, brief: str, variables: dict[str, str], steering: Steering
) -> Call:
    settings = assignment.project.settings
    checks = briefing.gate_commands(assignment)
    trusted = list(settings.agent_commands)
    if settings.agent_network and settings.sandbox is False:  # Then the checks may reach the services they need.
        trusted += checks
    return Call(
        "work",
        brief,
        checkout.path,
        checkout.env | variables,
        settings.timeout,
        assignment.record.round,
        session=assignment.record.session,
        commands=[*checks, *briefing.lint_commands(assignment), *briefing.allowed_commands(assignment)],
        trusted_commands=trusted,
        writable=checkout.writable,
        network=settings.agent_network,
        silence=settings.silence,
        steering=steering,
    )
