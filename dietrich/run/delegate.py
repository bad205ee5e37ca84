"""One round of the agent's work."""

import re
from contextlib import ExitStack
from dataclasses import replace

from dietrich import text
from dietrich.brief import agents
from dietrich.run import briefing
from dietrich.run.attend import Run
from dietrich.verdict import Finding
from dietrich.workspace import services
from dietrich_adapters.agents.protocol import Call


def delegate(run: Run) -> Finding | None:
    """Send the brief and keep what comes of it. A finding means that the work is not ready to be judged."""
    case, settings, desk, before = run.case, run.settings, run.desk, run.case.tree
    agent, brief = agents.installed(case.agent, settings), briefing.brief(run)
    desk.load(case.tree)
    case.round += 1
    run.save()
    run.emit("round", f"Round {case.round} of {case.last_round}")
    run.emit("phase", f"Delegating to {agent.options.name}")
    call = Call(
        "work",
        brief,
        desk.path,
        desk.env,
        settings.timeout,
        case.round,
        session=case.session,
        commands=[*briefing.commands(run), *settings.agent_commands],
        writable=[desk.caches, desk.overlay],
        network=settings.agent_network,
    )
    (desk.slot / "owner").write_text(case.number)
    try:
        # Services that every suite has for itself, the agent can have too. A shared one it must not start or stop.
        with ExitStack() as held:
            own = held.enter_context(services.running(desk)) if settings.parallel_tests else {}
            reply = run.ask(agent, replace(call, env=desk.env | own))
        case.session = None if reply.failure in ("timed-out", "crashed") else reply.session
    finally:
        run.salvage(desk)
    for path in desk.checkout.edited_submodules():
        run.caveat(f"The agent's edits inside the submodule {path} are not part of the change.")
    if reply.text.strip() and not reply.failure:
        run.emit("say", reply.text)
    if reply.denied and case.tree == before:
        reply.fail("denied", text.some(reply.denied))
    case.idle_rounds = case.idle_rounds + 1 if case.tree == before else 0
    if reply.failure:
        failure = Finding.of(agents.AgentFailed(agent, reply))
        return failure.but(status="needs-you") if reply.failure == "over-budget" else failure
    return _objection(reply.text, disputable=any(finding.rule == "review" for finding in case.verdict.blocking))


def _objection(said: str, disputable: bool) -> Finding | None:
    last = said.strip().rpartition("\n")[2]
    found = re.match(r"[\s>*_`#-]*(BLOCKED|DISPUTED)[*_`]*:[*_`]*\s*(.*?)[*`]*$", last[:5000])
    if not found or (found[1] == "DISPUTED" and not disputable):
        return None
    what = "is blocked" if found[1] == "BLOCKED" else "disputes the review"
    return Finding(
        rule=found[1].lower(),
        status="needs-you",
        what=f"The agent {what}: {text.one_line(found[2], 1000) or 'it gave no reason'}",
        why="It stopped rather than guess." if found[1] == "BLOCKED" else "Two models disagree, so a person decides.",
        fix='Answer with `dietrich resume --answer "..."`.',
    )
