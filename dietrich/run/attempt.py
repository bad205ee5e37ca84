"""One round of the agent's work."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

from dietrich.agents import choose
from dietrich.agents.prompts import render
from dietrich.base import text
from dietrich.model.reserved import NOTES
from dietrich.model.verdict import Finding, Verdict
from dietrich.run import briefing, replies
from dietrich.run.context import Run
from dietrich.workspace import services
from dietrich_adapters.agents.protocol import Agent, Call, Reply


def delegate(run: Run) -> Verdict | None:
    """Send the brief and keep what comes of it. A verdict means that the work is not ready to be judged."""
    case = run.case
    before = run.case.tree
    agent = choose.installed(case.agent, run.settings)
    briefed = max((order.id for order in run.undelivered()), default=case.delivered)  # before the brief is written
    brief = _set_the_desk(run, agent)
    case.round = case.round + 1
    case.commit = None
    run.save()
    run.emit("round", f"Round {case.round} of {case.last_round}")
    run.emit("phase", f"Delegating to {choose.called(agent)}")
    reply = _call(run, agent, brief, briefed)
    for path in run.desk.worktree.edited_submodules():
        run.caveat(f"The agent's edits inside the submodule {path} are not part of the change.")
    replies.parse_reply(run, "" if reply.failure else reply.text)
    if reply.text.strip() and not reply.failure:
        run.emit("say", reply.text)
    if reply.denied and case.tree == before:
        reply.fail("denied", text.some(reply.denied))
    if reply.failure in ("usage-limit", "over-budget") and case.tree == before:
        case.round -= 1
    else:
        case.idle_rounds = case.idle_rounds + 1 if case.tree == before else 0
    if reply.failure:
        failure = Finding.of(choose.AgentFailed(choose.named(case.agent, run.settings), reply))
        if reply.failure == "timed-out":
            case.objections = [*(one for one in case.objections if one.rule != failure.rule), _stall(failure)]
        return Verdict().plus([failure.but(status="needs-you") if reply.failure == "over-budget" else failure])
    if objection := _objection(reply.text, [finding for finding in case.objections if finding.rule == "review"]):
        return objection
    case.step = "judge"
    run.save()
    return None


def _set_the_desk(run: Run, agent: Agent) -> str:
    """Gives the brief, which is written while git fills the checkout."""
    others = [choose.named(spec, run.settings) for spec in run.settings.fallback]  # one may take over in this round
    hidden = [NOTES, *(name for one in (agent, *others) for name in one.hidden)]
    run.baseline()  # no test is to run beside the `setup` command
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(run.desk.load_without, run.case.tree, hidden)
        brief = briefing.brief(run)
        loading.result()
    run.prompt_context.lay_out(run.desk.path)
    return brief


def _call(run: Run, agent: Agent, brief: str, briefed: int) -> Reply:
    case = run.case
    settings = run.settings
    desk = run.desk
    call = Call(
        "work",
        brief,
        desk.path,
        desk.env,
        settings.timeout,
        case.round,
        session=case.session,
        commands=[*briefing.commands(run), *settings.agent_commands],
        writable=desk.writable,
        network=settings.agent_network,
        silence=settings.silence,
        steering=lambda: {one.id: render("steer", order=one) for one in run.undelivered() if one.id > briefed},
    )
    desk.slot.owner_file.write_text(case.number)
    try:
        with ExitStack() as held:
            # Services that every suite has for itself, the agent can have too. A shared one it must not start or stop.
            own = held.enter_context(services.running(desk)) if settings.parallel_tests else {}
            reply = run.ask(agent, replace(call, env=desk.env | own))
        case.session = None if reply.failure in ("timed-out", "crashed") else reply.session
        case.delivered = case.delivered if reply.failure else max([briefed, *reply.steered])
    finally:
        run.salvage(desk)
    return reply


def _stall(failure: Finding) -> Finding:
    why = "That session was stopped, and this is a new one."
    fix = "Go on from the files as they are."
    return failure.but(why=why, fix=f"{fix} Start nothing that waits for ever.")


def _objection(said: str, disputable: list[Finding]) -> Verdict | None:
    last = said.strip().rpartition("\n")[2]
    found = re.match(r"[\s>*_`#-]*(BLOCKED|DISPUTED)[*_`]*:[*_`]*\s*(.*?)[*`]*$", last[:5000])
    if not found or (found[1] == "DISPUTED" and not disputable):
        return None
    blocked = found[1] == "BLOCKED"
    reason = text.one_line(found[2], 1000) or "it gave no reason"
    finding = Finding(
        rule=found[1].lower(),
        status="needs-you",
        what=f"The agent {'is blocked' if blocked else 'disputes the review'}: {reason}",
        why="It stopped rather than guess." if blocked else "Two models disagree, so a person decides.",
        fix='Answer with `dietrich resume "your answer"`.',
    )
    return Verdict().plus([finding, *([] if blocked else disputable)])
