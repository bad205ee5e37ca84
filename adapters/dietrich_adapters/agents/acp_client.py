"""One turn with the ACP agent that the arguments name. The job is JSON on stdin; events are JSON lines on stdout."""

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

from dietrich_adapters.agents import shell
from dietrich_adapters.process import LONGEST_LINE

AUTH_REQUIRED = -32000
GO_ON = "That is not allowed here. Go on without it."


def tell(**event: object) -> None:
    print(json.dumps(event), flush=True)


class Client:
    def __init__(self, job: dict[str, Any]) -> None:
        self.job = job
        self.listening = False
        self.refused_last = False
        self.notices = False
        self.error = ""
        self.kinds: dict[str, Any] = {}

    async def session_update(self, session_id: str, update: Any, **more: Any) -> None:
        if not self.listening:  # a session that is loaded plays its past again
            return
        if update.session_update == "agent_message_chunk" and update.content.type == "text":
            words = update.content.text
            if self.notices and words.startswith(("Info: ", "Error: ")):
                self.error = words if words.startswith("Error: ") else ""
            else:
                self.refused_last = False
                self.error = ""
                tell(text=words)
        elif update.session_update == "tool_call":
            self.kinds[update.tool_call_id] = update.kind
            tell(action=update.title)

    async def request_permission(self, session_id: str, tool_call: Any, options: list[Any], **more: Any) -> Any:
        """Each agent has its own ids for the options, so they are chosen by kind."""
        kind = tool_call.kind or self.kinds.get(tool_call.tool_call_id)
        allowed = self.allows(kind, tool_call)
        self.refused_last = not allowed
        if not allowed and kind == "edit" and self.job["works"]:
            tell(denied=tool_call.title or "an edit")
        chosen = next((one for one in options if one.kind == ("allow_once" if allowed else "reject_once")), None)
        outcome = schema.AllowedOutcome(option_id=chosen.option_id) if chosen else schema.DeniedOutcome()
        return schema.RequestPermissionResponse(outcome=outcome)

    def allows(self, kind: str | None, call: Any) -> bool:
        if kind == "execute":
            command = call.raw_input.get("command") if isinstance(call.raw_input, dict) else None
            return self.job["works"] and shell.allows(self.job["commands"], str(command or call.title))
        places = [one.path for one in (*(call.locations or ()), *(call.content or ())) if hasattr(one, "path")]
        if kind == "fetch" or not all(Path(place).resolve().is_relative_to(Path.cwd()) for place in places):
            return kind == "fetch" and self.job["network"]
        return kind in ("read", "search", "think") or (
            kind in ("edit", "delete", "move") and self.job["works"] and bool(places)
        )


async def turn(job: dict[str, Any]) -> None:
    client: Any = Client(job)
    pipes = {"stderr": None, "limit": LONGEST_LINE}
    here = str(Path.cwd())
    async with acp.spawn_agent_process(client, *sys.argv[1:], env=os.environ, transport_kwargs=pipes) as (agent, _):
        try:
            hello = await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
            able = hello.agent_capabilities
            session = None
            tokens = 0
            # Copilot has no event for its own notices and errors, and sends each as a piece of the answer.
            client.notices = bool(hello.agent_info and "copilot" in hello.agent_info.name.lower())
            if job["session"] and able and able.load_session:
                with suppress(acp.RequestError):  # the brief is whole, so a new session will do
                    await agent.load_session(cwd=here, session_id=job["session"], mcp_servers=[])
                    session = job["session"]
            session = session or (await agent.new_session(cwd=here, mcp_servers=[])).session_id
            if job["model"]:
                await agent.set_config_option(config_id="model", session_id=session, value=job["model"])
            client.listening = True
            for words in (job["prompt"], *[GO_ON] * 5):  # for some agents a refusal ends the turn
                client.refused_last = False
                answer = await agent.prompt(session_id=session, prompt=[schema.TextContentBlock(text=words)])
                tokens += answer.usage.total_tokens if answer.usage else 0
                if not client.refused_last:
                    break
            if client.error:
                raise acp.RequestError(AUTH_REQUIRED if "Authentication failed" in client.error else 0, client.error)
            tell(session=session, tokens=tokens)
        except acp.RequestError as error:
            said = f"{error} {error.data or ''}".strip()
            # The protocol has a code only for a login. Any other status is somewhere in the error.
            named = re.search(r"\b(40[123]|429|50[0-4])\b", f"{error.code} {said}")
            tell(status=401 if error.code == AUTH_REQUIRED else named and int(named[1]), message=said)


if __name__ == "__main__":
    try:
        asyncio.run(turn(json.load(sys.stdin)))
    except (ConnectionError, ValueError) as error:
        sys.exit(f"the agent left the conversation: {error}")
