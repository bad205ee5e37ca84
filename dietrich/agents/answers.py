"""Gets an answer of a given shape from an agent."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticUseDefault

from dietrich.agents.choose import AgentFailed
from dietrich.agents.prompts import render
from dietrich.base import text
from dietrich_adapters.agents.protocol import Agent, Call, Reply

Answer = TypeVar("Answer", bound=BaseModel)
Ask = Callable[[Agent, Call], Reply]
"""A function that calls the agent and records the cost."""


def or_default(value: object, validate: Callable[[object], object]) -> object:
    """Validate a field of an answer. One bad field must not cost the rest."""
    try:
        return validate(value)
    except ValueError:
        raise PydanticUseDefault from None


class _Ambiguous(Exception):
    """The reply can be read in more than one way."""


def answer(
    ask: Ask,
    agent: Agent,
    call: Call,
    shape: type[Answer],
    fault_of: Callable[[Answer], str | None],
    doubt_of: Callable[[Answer], str | None] = lambda answer: None,
) -> tuple[Answer | None, str | None]:
    """Ask, and retry once after a fault or a doubt. Return the last readable answer and its fault."""
    schema = shape.model_json_schema()
    call = replace(call, schema=schema)
    found = None
    fault = None
    retry_note = ""
    if not agent.abilities.schema:
        call = replace(call, prompt=call.prompt + render("schema", schema=json.dumps(schema)))
    for is_first in (True, False):
        reply = ask(agent, replace(call, prompt=call.prompt + retry_note))
        if reply.failure not in (None, "crashed", "timed-out"):
            raise AgentFailed(agent, reply)
        try:
            found = None if reply.failure else shape.model_validate(_json_in(reply.text, schema))
            fault = fault_of(found) if found else text.one_line(reply.detail, 300)
        except ValidationError as error:
            first = error.errors()[0]
            fault = f"`{'.'.join(map(str, first['loc']))}`: {first['msg']}" if first["loc"] else "it is not JSON"
        except _Ambiguous as error:
            fault = str(error)
        doubt = doubt_of(found) if found and is_first else None
        if fault is None and not doubt:
            break
        reasons = "; ".join(filter(None, [fault, doubt]))
        retry_note = render("again", fault=reasons, last_answer=reply.text)  # The next call remembers nothing.
    return found, fault


def _json_in(output: str, schema: dict[str, Any]) -> Any:
    """Return the JSON object that has the schema's first field. Models often wrap it in prose or a code fence."""
    first_field = schema["required"][0]
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_without_contradiction)
    found = None
    incomplete = None
    rest = output
    end = 0
    for opening in islice(re.finditer(r'\{\s*"', output), 2000):
        if opening.start() < end:
            continue
        try:
            value, end = decoder.raw_decode(output, opening.start())
        except (ValueError, RecursionError):
            continue
        if first_field not in value:
            if value.keys() & schema["properties"].keys():
                incomplete = value
            continue
        if found and value != found:
            raise _Ambiguous("it is not JSON with one answer, but holds several that differ")
        found = value
        rest = rest.replace(output[opening.start() : end], "")
    # What could be read must not pass for the whole, if another answer or a piece of one lies beside it.
    required = {name for shape in (schema, *schema.get("$defs", {}).values()) for name in shape.get("required", [])}
    stray_fields = required.intersection(re.findall(r"""[{,]\s*["']?(\w+)["']?\s*:""", rest))
    if found and (first_field in stray_fields or len(stray_fields) > 1):
        raise _Ambiguous("it is not JSON with one answer, but has fields outside of it")
    return found or incomplete


def _without_contradiction(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    for name, value in pairs:
        if fields[name] is not value and fields[name] != value:
            raise ValueError(f"{name} has two values")
    return fields
