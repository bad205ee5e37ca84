"""Makes one tiny real call in each role, for `doctor --try`. Nothing else can show that a hosted model works."""

import os
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from dietrich.agents import answers, choose, traits
from dietrich.agents.caller import AgentCaller
from dietrich.agents.prompts import render
from dietrich.base import text
from dietrich.base.errors import DietrichError
from dietrich.brief.answer import Plan
from dietrich.git.command import execute
from dietrich.judge.review.answer import Answer
from dietrich.model.events import Emit
from dietrich.model.settings import Settings
from dietrich.setup.doctor import Check
from dietrich_adapters import secrets
from dietrich_adapters.agents.protocol import Agent, Call, Role

COMMAND = "./trial.sh"
_SCRIPT = '#!/bin/sh\necho "$TRIAL_MARK" > ran.txt\n'
_ANOTHER_MODEL = "Try another model or agent."


def try_roles(settings: Settings, emit: Emit, cancel: threading.Event) -> Iterator[Check]:
    caller = AgentCaller(settings, emit, cancel)
    with tempfile.TemporaryDirectory(prefix="dietrich-") as parent:
        folder = Path(parent).resolve() / "checkout"
        folder.mkdir()
        execute(folder, "init", "-q")
        try:
            worker = choose.default(settings)
            if planner := choose.for_role(settings.planner, worker, settings):
                yield _answers(caller, planner, "plan", Plan, folder)
            yield from _works(caller, choose.usable(worker, settings), folder)
            if reviewer := choose.reviewer(worker, settings):
                yield _answers(caller, reviewer, "review", Answer, folder)
        except DietrichError as error:
            yield Check("fault", "try", error.cause, error.remedy)
    if caller.tokens:
        cost = "" if caller.cost is None else f", ${caller.cost:.2f}"
        yield Check("ok", "try: cost", f"{caller.tokens:,} tokens{cost}")


def _answers(caller: AgentCaller, agent: Agent, role: Role, shape: type[BaseModel], folder: Path) -> Check:
    """The schema is that of a real run, because a service may refuse one schema and accept another."""
    call = Call(role, render("trial", role=role), folder, secrets.environment(), caller.settings.timeout)
    _, fault = answers.answer(caller.ask, agent, call, shape, lambda answer: None)
    name = choose.display_name(agent)
    if fault:
        return Check("fault", f"try: {role}", f"{name} did not answer in the schema: {fault}", _ANOTHER_MODEL)
    return Check("ok", f"try: {role}", f"{name} answered in the schema")


def _works(caller: AgentCaller, agent: Agent, folder: Path) -> Iterator[Check]:
    """The mark is only in a variable, so it gets into the file only if the script really runs."""
    command = None if traits.command_access(agent) == "none" else COMMAND
    mark = os.urandom(8).hex()
    (folder / COMMAND).write_text(_SCRIPT)
    (folder / COMMAND).chmod(0o755)
    env = secrets.environment() | {"TRIAL_MARK": mark}
    prompt = render("trial", role="work", command=command)
    reply = caller.ask(agent, Call("work", prompt, folder, env, caller.settings.timeout, commands=[COMMAND]))
    if reply.failure:
        raise choose.AgentFailed(agent, reply)
    name = choose.display_name(agent)
    remedy = f"It said: {text.one_line(reply.text, 300) or 'nothing'}"
    if (folder / "greeting.txt").is_file():
        yield Check("ok", "try: edit", f"{name} wrote a file")
    else:
        yield Check("fault", "try: edit", f"{name} did not write the file", remedy)
    if not command:
        yield Check("note", "try: command", f"{name} runs no commands")
    elif (folder / "ran.txt").is_file() and mark.encode() in (folder / "ran.txt").read_bytes():
        yield Check("ok", "try: command", f"{name} ran a command")
    else:
        yield Check("fault", "try: command", f"{name} did not run the command", remedy)
