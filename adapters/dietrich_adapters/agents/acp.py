"""Runs any Agent Client Protocol agent. `acp_client` wraps it, so that it can be stopped like any other program."""

import json
import sys
from importlib.util import find_spec
from typing import Any

from dietrich_adapters.agents.program import Program, Turn
from dietrich_adapters.agents.protocol import Abilities, Access, Call, Reply, Session, failure_of_status
from dietrich_adapters.process import Finished


class AcpTurn(Turn):
    def arguments(self) -> list[str]:
        call = self.call
        job: dict[str, object] = {
            "prompt": call.prompt,
            "session": call.session and call.session.id,
            "model": self.options.model,
            "works": call.role == "work",
            "commands": list(call.commands),
            "network": call.network,
        }
        self.unsent = bytearray(json.dumps(job).encode())
        return super().arguments()

    def read(self, event: dict[str, Any]) -> None:
        match event:
            case {"text": str(text)}:
                self.add_text(text)
            case {"action": str(title)}:
                self.reply.text = ""
                self.call.on_action(title)
            case {"refused": str(title)}:
                self.call.on_refusal(title)
            case {"status": status, "message": str(message)}:
                self.reply.fail(failure_of_status(status, message), message)
                self.done()
            case {"session": str(session), "tokens": int(tokens)}:
                self.reply.session = Session(session)
                self.reply.tokens = tokens
                self.done()


class Acp(Program):
    turn = AcpTurn
    # There is no `read_only`, because an agent asks before it edits only if it is configured to.
    # The user chose the command, so it is up to them that it is safe on untrusted code.
    abilities = Abilities(resume=True, foreign=True)
    confinement = "Dietrich answers its permission requests"
    hidden = (
        ".claude",
        ".codex",
        ".gemini",
        ".qwen",
        ".opencode",
        "opencode.json*",
        "bunfig.toml",
        ".mcp.json",
        ".env",
        ".github/hooks",
        ".github/mcp.json",
        ".github/copilot",
    )

    def command_access(self) -> Access:
        return "listed"

    def call(self, call: Call) -> Reply:
        if not find_spec("acp"):
            return Reply(failure="crashed", detail="ACP agents need an extra: install Dietrich as `dietrich[acp]`")
        return super().call(call)

    def start(self, argv: list[str], turn: Turn) -> Finished:
        return super().start([sys.executable, "-P", "-m", f"{__package__}.acp_client", *argv], turn)
