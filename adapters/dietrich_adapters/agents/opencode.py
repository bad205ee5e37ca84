"""Runs OpenCode through `opencode run` and its JSON lines."""

import json
from typing import Any

from dietrich_adapters.agents import shell
from dietrich_adapters.agents.program import Program, Turn
from dietrich_adapters.agents.protocol import Abilities, Access, Session, failure_of_status


class OpencodeTurn(Turn):
    def arguments(self) -> list[str]:
        call = self.call
        permissions: dict[str, object] = {"*": "deny", **dict.fromkeys(["read", "grep", "glob", "list"], "allow")}
        if call.role == "work":
            permissions["external_directory"] = "allow"  # Installed packages lie outside the checkout.
            permissions["edit"] = {"*": "allow", "../*": "deny"}
        if call.network:
            permissions["webfetch"] = "allow"
        if prefixes := list(shell.prefixes(call.commands)):
            permissions["bash"] = {"*": "deny"} | {prefix + rest: "allow" for prefix in prefixes for rest in ("", " *")}
        self.env["OPENCODE_PERMISSION"] = json.dumps(permissions)
        self.env["OPENCODE_DISABLE_PROJECT_CONFIG"] = "1"
        self.env["OPENCODE_DISABLE_LSP_DOWNLOAD"] = "1"
        self.env["OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS"] = str(int(call.timeout * 1000))
        flags = ["run", "--format", "json", "--title", "Dietrich", "--pure"]
        if self.options.model:
            flags += ["-m", self.options.model]
        if call.session:
            flags += ["-s", call.session.id]
        return [*flags, *self.options.arguments]

    def read(self, event: dict[str, Any]) -> None:
        reply = self.reply
        match event:
            case {"type": "step_start", "sessionID": str(session)}:
                reply.session = Session(session)
                reply.text = ""
            case {"type": "text", "part": {"text": str(text)}}:
                self.add_text(text)
            case {"type": "tool_use", "part": {"tool": str(tool), "state": {"input": dict(parameters)} as state}}:
                if "rule which prevents you" in state.get("error", ""):
                    self.refuse(tool, parameters, is_edit=tool in ("edit", "write"))
                else:
                    self.act(tool, parameters)
            case {"type": "step_finish", "part": dict(step)}:
                reply.tokens += int(step["tokens"].get("total", 0))
                if step.get("cost"):
                    reply.cost = (reply.cost or 0) + step["cost"]
                if step["reason"] == "stop":
                    self.done()
            case {"type": "error", "error": {"name": str(name), "data": dict(data)}}:
                status = 401 if name == "ProviderAuthError" else data.get("statusCode")
                message = str(data.get("message", name))
                reply.fail(failure_of_status(status, message), message)
                self.done()


class Opencode(Program):
    program = "opencode"
    turn = OpencodeTurn
    tested = "1.19.5"
    install = "npm install -g --allow-scripts=opencode-ai opencode-ai"
    login = "run `opencode auth login`"
    abilities = Abilities(read_only=True, resume=True, cost=True, foreign=True)
    confinement = "permission rules and no sandbox"
    hidden = (".opencode", "opencode.json*", "bunfig.toml", ".env")  # No flag disables the plugins in these.

    def command_access(self) -> Access:
        return "listed"
