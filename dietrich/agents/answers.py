"""Gets an answer of a given shape from an agent."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from dietrich.agents.choose import AgentFailed
from dietrich.agents.prompts import render
from dietrich.base import text
from dietrich_adapters.agents.protocol import Agent, Call, Reply

Answer = TypeVar("Answer", bound=BaseModel)
Ask = Callable[[Agent, Call], Reply]
"""A function that calls the agent and records the cost."""


def answer(
    ask: Ask, agent: Agent, call: Call, shape: type[Answer], fault_of: Callable[[Answer], str | None]
) -> tuple[Answer | None, str | None]:
    """Ask, and retry once if the answer is unusable. Return the last readable answer and what is wrong with it."""
    call = replace(call, schema=shape.model_json_schema())
    found = None
    fault = None
    if not agent.abilities.schema:
        call = replace(call, prompt=call.prompt + render("schema", schema=json.dumps(call.schema)))
    for _ in range(2):
        retry_note = render("again", fault=fault) if fault else ""
        reply = ask(agent, replace(call, prompt=call.prompt + retry_note))
        if reply.failure not in (None, "crashed", "timed-out"):
            raise AgentFailed(agent, reply)
        try:
            found = None if reply.failure else shape.model_validate(_json_in(reply.text, shape))
            fault = fault_of(found) if found else text.one_line(reply.detail, 300)
        except ValidationError as error:
            first = error.errors()[0]
            fault = f"`{'.'.join(map(str, first['loc']))}`: {first['msg']}" if first["loc"] else "it is not JSON"
        if fault is None:
            break
    return found, fault


def _json_in(output: str, shape: type[BaseModel]) -> Any:
    """Return the last JSON object that has a field of `shape`. Models often wrap it in prose or a code fence."""
    found = None
    end = 0
    is_broken = False
    for start in [opening.start() for opening in re.finditer(r'\{\s*"', output)][:2000]:
        # An item of an object that is cut off, such as one step of a plan, must not pass for the whole answer.
        is_item_of_broken_object = is_broken and output[:start].rstrip().endswith(("[", ","))
        try:
            if start >= end and not is_item_of_broken_object:
                value, end = json.JSONDecoder(strict=False).raw_decode(output, start)
                if value.keys() & shape.model_fields.keys():
                    found = value
        except (ValueError, RecursionError):
            is_broken = True
    return found
