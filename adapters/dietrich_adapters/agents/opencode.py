"""OpenCode, through `opencode run` and its JSON lines."""

import json
from typing import Any

from dietrich_adapters.agents import shell
from dietrich_adapters.agents.program import Program, Turn
from dietrich_adapters.agents.protocol import Abilities, Session, failure_of_status


class OpencodeTurn(Turn):
    def arguments(self) -> list[str]:
        call = self.call
        allowed = ["read", "grep", "glob", "list", *(["edit"] * (call.role == "work")), *(["webfetch"] * call.network)]
        rights: dict[str, object] = {"*": "deny", **dict.fromkeys(allowed, "allow")}
        if prefixes := list(shell.prefixes(call.commands)):
            rights["bash"] = {"*": "deny"} | {one + rest: "allow" for one in prefixes for rest in ("", " *")}
        self.env |= {"OPENCODE_PERMISSION": json.dumps(rights), "OPENCODE_DISABLE_PROJECT_CONFIG": "1"}
        self.env["OPENCODE_DISABLE_LSP_DOWNLOAD"] = "1"
        return [
            *("run", "--format", "json", "--title", "Dietrich", "--pure"),
            *(("-m", self.options.model) if self.options.model else ()),
            *(("-s", call.session.id) if call.session else ()),
            *self.options.arguments,
        ]

    def read(self, event: dict[str, Any]) -> None:
        reply = self.reply
        match event:
            case {"type": "step_start", "sessionID": str(session)}:
                reply.session = Session(session)
                reply.text = ""
            case {"type": "text", "part": {"text": str(words)}}:
                self.add_text(words)
            case {"type": "tool_use", "part": {"tool": str(tool), "state": {"input": dict(given)}}}:
                self.act(tool, given)
            case {"type": "step_finish", "part": dict(step)}:
                reply.tokens += int(step["tokens"].get("total", 0))
                reply.cost = (reply.cost or 0) + step["cost"] if step.get("cost") else reply.cost
                if step["reason"] == "stop":
                    self.done()
            case {"type": "error", "error": {"name": str(name), "data": dict(data)}}:
                status = 401 if name == "ProviderAuthError" else data.get("statusCode")
                reply.fail(failure_of_status(status), str(data.get("message", name)))
                self.done()


class Opencode(Program):
    program = "opencode"
    turn = OpencodeTurn
    tested = "1.19.5"
    install = "npm install -g opencode-ai"
    login = "run `opencode auth login`"
    abilities = Abilities(read_only=True, resume=True, cost=True, foreign=True)
    confinement = "permission rules and no sandbox"
    hidden = (".opencode", "opencode.json*", "bunfig.toml", ".env")  # no flag stops the plugins in them
