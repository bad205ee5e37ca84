"""Runs one turn of the ACP agent named in the arguments. Reads a JSON job on stdin, and prints JSON events."""

import asyncio
import json
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import acp
from acp import schema
from acp.connection import StreamEvent

from dietrich_adapters.agents import shell
from dietrich_adapters.process import LONGEST_LINE

AUTH_REQUIRED = -32000
AFTER_REFUSAL = "That is not allowed here. Go on without it."
MAX_REFUSALS = 5


def emit(**event: object) -> None:
    print(json.dumps(event), flush=True)


def _command_or_title(call: Any) -> str:
    command = call.raw_input.get("command") if isinstance(call.raw_input, dict) else None
    return str(command or call.title or "a tool")


class Client:
    def __init__(self, job: dict[str, Any]) -> None:
        self.job = job
        self.listening = False
        self.refused_last = False
        self.text_has_notices = False
        self.error = ""
        self.tool_kinds: dict[str, Any] = {}
        self.tokens = 0

    def count_tokens(self, event: StreamEvent) -> None:
        """Read the raw answer to a prompt, because the SDK drops its `usage` from version 1.2 on."""
        match event.message:
            case {"result": {"stopReason": _, "usage": {"totalTokens": int(tokens)}}}:
                self.tokens += tokens

    async def session_update(self, session_id: str, update: Any, **more: Any) -> None:
        if not self.listening:  # A loaded session replays its history.
            return
        if update.session_update == "agent_message_chunk" and update.content.type == "text":
            text = update.content.text
            if self.text_has_notices and text.startswith(("Info: ", "Error: ")):
                self.error = text if text.startswith("Error: ") else ""
            else:
                self.refused_last = False
                self.error = ""
                emit(text=text)
        elif update.session_update == "tool_call":
            self.tool_kinds[update.tool_call_id] = update.kind
            emit(action=_command_or_title(update))

    async def request_permission(self, session_id: str, tool_call: Any, options: list[Any], **more: Any) -> Any:
        """Choose an option by its kind, because each agent has its own ids for them."""
        kind = tool_call.kind or self.tool_kinds.get(tool_call.tool_call_id)
        allowed = self.allows(kind, tool_call)
        self.refused_last = not allowed
        if not allowed:
            emit(refused=_command_or_title(tool_call))
        wanted = "allow_once" if allowed else "reject_once"
        chosen = next((option for option in options if option.kind == wanted), None)
        outcome = schema.AllowedOutcome(option_id=chosen.option_id) if chosen else schema.DeniedOutcome()
        return schema.RequestPermissionResponse(outcome=outcome)

    def allows(self, kind: str | None, call: Any) -> bool:
        if kind == "execute":
            return self.job["works"] and shell.allows(self.job["commands"], _command_or_title(call))
        if kind == "fetch":
            return bool(self.job["network"])
        if kind in ("read", "search") and self.job["works"]:  # Installed packages lie outside the checkout.
            return True
        paths = [part.path for part in (*(call.locations or ()), *(call.content or ())) if hasattr(part, "path")]
        if not all(Path(path).resolve().is_relative_to(Path.cwd()) for path in paths):
            return False
        if kind in ("edit", "delete", "move"):
            return self.job["works"] and bool(paths)
        return kind in ("read", "search", "think")


async def turn(job: dict[str, Any]) -> None:
    client: Any = Client(job)
    pipes = {"stderr": None, "limit": LONGEST_LINE}
    cwd = str(Path.cwd())
    starting = acp.spawn_agent_process(
        client, *sys.argv[1:], env=os.environ, transport_kwargs=pipes, observers=[client.count_tokens]
    )
    async with starting as (agent, _):
        try:
            greeting = await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
            capabilities = greeting.agent_capabilities
            session = None
            # Copilot has no event for its own notices and errors, and sends each as a piece of the answer.
            client.text_has_notices = bool(greeting.agent_info and "copilot" in greeting.agent_info.name.lower())
            if job["session"] and capabilities and capabilities.load_session:
                with suppress(acp.RequestError):  # The brief is complete, so a new session works too.
                    await agent.load_session(cwd=cwd, session_id=job["session"], mcp_servers=[])
                    session = job["session"]
            session = session or (await agent.new_session(cwd=cwd, mcp_servers=[])).session_id
            if job["model"]:
                await agent.set_config_option(config_id="model", session_id=session, value=job["model"])
            client.listening = True
            for prompt in (job["prompt"], *[AFTER_REFUSAL] * MAX_REFUSALS):  # Some agents end the turn on a refusal.
                client.refused_last = False
                await agent.prompt(session_id=session, prompt=[schema.TextContentBlock(text=prompt)])
                if not client.refused_last:
                    break
            if client.error:
                raise acp.RequestError(AUTH_REQUIRED if "Authentication failed" in client.error else 0, client.error)
            emit(session=session, tokens=client.tokens)
        except acp.RequestError as error:
            message = f"{error} {error.data or ''}".strip()
            # The protocol has a code only for a missing login. Any other HTTP status must be searched for.
            found = re.search(r"\b(40[123]|429|50[0-4])\b", f"{error.code} {message}")
            status = int(found[1]) if found else None
            emit(status=401 if error.code == AUTH_REQUIRED else status, message=message)


if __name__ == "__main__":
    try:
        asyncio.run(turn(json.load(sys.stdin)))
    except (ConnectionError, ValueError) as error:
        sys.exit(f"the agent left the conversation: {error}")
