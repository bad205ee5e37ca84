"""Runs Gemini CLI and reads its JSON stream."""

import json
import re
from pathlib import Path
from typing import Any

import tomlkit

from dietrich_adapters.agents import shell
from dietrich_adapters.agents.program import Program, Turn
from dietrich_adapters.agents.protocol import Abilities, Access, Call, Options, Session, failure_of_status
from dietrich_adapters.process import Finished

# Gemini approves its own request to leave plan mode, and that switches every safeguard off.
ALWAYS_DENIED = ["enter_plan_mode", "exit_plan_mode", "invoke_agent", "save_memory"]
EDIT_TOOLS = ["write_file", "replace"]
WEB_TOOLS = ["web_fetch", "google_web_search"]
SHELL_TOOL = "run_shell_command"
REFUSAL = re.compile("policy_violation|tool_not_registered|path_not_in_workspace|Path not in workspace")
EXIT_NOT_LOGGED_IN = 41


class GeminiTurn(Turn):
    def __init__(self, options: Options, call: Call, scratch: Path) -> None:
        super().__init__(options, call, scratch)
        self.tool_calls: dict[str, tuple[str, dict[str, Any]]] = {}

    def arguments(self) -> list[str]:
        call = self.call
        working = self.call.role == "work"
        self.env.pop("GEMINI_CLI_TRUST_WORKSPACE", None)  # Unlike --skip-trust, it runs the repository's hooks.
        patience = {"tools": {"shell": {"inactivityTimeout": int(call.timeout)}}}
        self.env.setdefault("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", self.write("defaults.json", json.dumps(patience)))
        prompt = re.sub(r"(?<!\\)@(?=(\S+))", self.escape_mention, call.prompt)
        self.unsent = bytearray(prompt.encode(errors="replace"))
        denied = list(ALWAYS_DENIED)
        if not working:
            denied += [*EDIT_TOOLS, SHELL_TOOL]
        if not call.network:
            denied += WEB_TOOLS
        rules: list[dict[str, Any]] = [{"toolName": denied, "decision": "deny", "priority": 999}]
        if allowed := list(shell.prefixes(call.commands)):
            rules.append({"toolName": SHELL_TOOL, "commandPrefix": allowed, "decision": "allow", "priority": 500})
        flags = ["-o", "stream-json", "--skip-trust", "--approval-mode", "auto_edit" if working else "default"]
        flags += ["--policy", self.write("policy.toml", tomlkit.dumps({"rule": rules}))]
        if self.options.model:
            flags += ["-m", self.options.model]
        if call.session:
            flags += ["--resume", call.session.id]
        return [*flags, *self.options.arguments]

    def escape_mention(self, mention: re.Match[str]) -> str:
        """Escape the @ before a path, or Gemini would attach that file. Leave a decorator as it is."""
        name = mention[1].rstrip(".,;:!?)")[:200]
        pattern = re.sub(r"\W", "?", name) or "-"
        is_path = "/" in name or name.startswith(".") or any(self.call.folder.glob(pattern))
        return "\\@" if is_path else "@"

    def read(self, event: dict[str, Any]) -> None:
        match event:
            case {"type": "init", "session_id": str(session)}:
                self.reply.session = Session(session)
            case {"type": "message", "role": "assistant", "content": str(text)}:
                self.add_text(text)
            case {"type": "tool_use", "tool_name": str(tool), "parameters": dict(parameters)}:
                self.reply.text = ""
                self.tool_calls[event["tool_id"]] = (tool, parameters)
                self.act(tool, parameters)
            case {"type": "tool_result", "tool_id": str(id), "error": dict(error)} if REFUSAL.search(str(error)):
                tool, parameters = self.tool_calls[id]
                self.refuse(tool, parameters, is_edit=tool in EDIT_TOOLS)
            case {"type": "result"}:
                self.reply.tokens = int(event.get("stats", {}).get("total_tokens", 0))
                self.reply.detail = event.get("error", {}).get("message", "")
                self.done()

    def conclude(self, finished: Finished) -> None:
        # Gemini's exit code is the HTTP status modulo 256.
        status = next((status for status in (401, 402, 403, 429, 500, 503) if status % 256 == finished.code), None)
        if finished.ending == "exit" and finished.code == EXIT_NOT_LOGGED_IN:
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

    def command_access(self) -> Access:
        return "listed"

    def logged_in(self) -> bool | None:
        if {"GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"} & self._environment().keys():
            return True
        return None if (Path.home() / ".gemini/settings.json").exists() else False
