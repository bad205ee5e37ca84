"""Gemini CLI, through its JSON stream."""

import re
from pathlib import Path
from typing import Any

import tomlkit

from dietrich_adapters.agents import shell
from dietrich_adapters.agents.program import Program, Turn
from dietrich_adapters.agents.protocol import Abilities, Session, failure_of_status
from dietrich_adapters.process import Finished

# Leaving plan mode is approved by itself, and switches every safeguard off.
ESCAPES = ["enter_plan_mode", "exit_plan_mode", "invoke_agent", "save_memory"]
EDITS = ["write_file", "replace"]
WEB = ["web_fetch", "google_web_search"]
SHELL = "run_shell_command"
NO_AUTH = 41


class GeminiTurn(Turn):
    def arguments(self) -> list[str]:
        call = self.call
        working = self.call.role == "work"
        self.env.pop("GEMINI_CLI_TRUST_WORKSPACE", None)  # unlike --skip-trust, it runs the repository's hooks
        self.unsent = bytearray(re.sub(r"(?<!\\)@(?=(\S+))", self.defused, call.prompt).encode(errors="replace"))
        denied = [*ESCAPES, *([] if working else [*EDITS, SHELL]), *([] if call.network else WEB)]
        rules: list[dict[str, Any]] = [{"toolName": denied, "decision": "deny", "priority": 999}]
        if allowed := list(shell.prefixes(call.commands)):
            rules.append({"toolName": SHELL, "commandPrefix": allowed, "decision": "allow", "priority": 500})
        return [
            *("-o", "stream-json", "--skip-trust", "--approval-mode", "auto_edit" if working else "default"),
            *("--policy", self.write("policy.toml", tomlkit.dumps({"rule": rules}))),
            *(("-m", self.options.model) if self.options.model else ()),
            *(("--resume", call.session.id) if call.session else ()),
            *self.options.arguments,
        ]

    def defused(self, mention: re.Match[str]) -> str:
        """@path pulls a file in. A decorator is left as it is."""
        name = mention[1].rstrip(".,;:!?)")[:200]
        return (
            "\\@"
            if "/" in name or "." in name[:1] or any(self.call.folder.glob(re.sub(r"\W", "?", name) or "-"))
            else "@"
        )

    def read(self, event: dict[str, Any]) -> None:
        match event:
            case {"type": "init", "session_id": str(session)}:
                self.reply.session = Session(session)
            case {"type": "message", "role": "assistant", "content": str(words)}:
                self.add_text(words)
            case {"type": "tool_use", "tool_name": str(tool), "parameters": dict(given)}:
                self.reply.text = ""
                self.act(tool, given)
            case {"type": "result"}:
                self.reply.tokens = int(event.get("stats", {}).get("total_tokens", 0))
                self.reply.detail = event.get("error", {}).get("message", "")
                self.done()

    def conclude(self, finished: Finished) -> None:
        """Its exit code is the HTTP status, modulo 256."""
        status = next((status for status in (401, 402, 403, 429, 500, 503) if status % 256 == finished.code), None)
        if finished.ending == "exit" and finished.code == NO_AUTH:
            self.reply.fail("not-logged-in", finished.errors)
        elif self.reply.detail:
            self.reply.fail(failure_of_status(status), self.reply.detail)


class Gemini(Program):
    program = "gemini"
    turn = GeminiTurn
    tested = "0.72.0"
    install = "npm install -g @google/gemini-cli"
    login = "run `gemini` once, or set GEMINI_API_KEY"
    abilities = Abilities(read_only=True, resume=True, foreign=True)
    confinement = "policy rules and no sandbox"
    hidden = (".gemini", ".env")

    def logged_in(self) -> bool | None:
        env = self._environment()
        signs = {"GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"} & env.keys()
        return True if signs else None if (Path.home() / ".gemini/settings.json").exists() else False
