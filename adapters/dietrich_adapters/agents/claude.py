"""Claude Code, through `claude -p` and its JSON streams."""

import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dietrich_adapters import secrets
from dietrich_adapters.agents import shell
from dietrich_adapters.agents.program import Program, Turn
from dietrich_adapters.agents.protocol import Abilities, Call, Failure, Options, Session, failure_of_status

READING = ["Read", "Glob", "Grep"]
EDITING = ["Edit", "Write"]
FAILURES: dict[object, Failure] = {
    "authentication_failed": "not-logged-in",
    "billing_error": "usage-limit",
    "rate_limit": "usage-limit",
    "server_error": "overloaded",
    "error_max_budget_usd": "over-budget",
}
# --restricted ignores the user's settings too. These say how to reach the model, and go back in.
USER_SETTINGS = ("model", "env", "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "forceLoginMethod")


class ClaudeTurn(Turn):
    def __init__(self, options: Options, call: Call, scratch: Path) -> None:
        super().__init__(options, call, scratch)
        self.category: object = None
        self.said: list[int] = []
        self.echoes = 0
        self.asked = 0.0

    def say(self, words: str) -> None:
        self.unsent += json.dumps({"type": "user", "message": {"role": "user", "content": words}}).encode() + b"\n"

    def tick(self) -> None:
        if self.more_to_say and time.monotonic() - self.asked > 0.2:
            self.asked = time.monotonic()
            for id, words in self.call.steering().items():
                if id not in self.said:
                    self.said.append(id)
                    self.say(words)

    def arguments(self) -> list[str]:
        call = self.call
        self.env.pop("CLAUDECODE", None)  # some versions refuse to start inside another session
        self.env["CLAUDE_CODE_DISABLE_ATTACHMENTS"] = "1"  # or an @path in the prompt pulls that file in
        flags = ["-p", "--output-format", "stream-json", "--verbose", "--strict-mcp-config"]
        flags += ["--model", self.options.model] if self.options.model else []
        flags += ["--max-budget-usd", f"{call.budget:.4f}"] if call.budget else []
        flags += self.working() if call.role == "work" else self.reading()
        return [*flags, *self.options.arguments]

    def working(self) -> list[str]:
        call = self.call
        self.unsent = bytearray()
        self.more_to_say = True
        self.say(call.prompt)
        unset = "".join(f"unset {name}\n" for name in secrets.model_keys())
        self.env["CLAUDE_ENV_FILE"] = self.write("shell.sh", unset)  # read before each of the agent's commands
        web = ["WebFetch", "WebSearch"] if call.network else []
        allowed = [*(f"Bash({prefix}:*)" for prefix in shell.prefixes(call.commands)), *web]
        return [
            *("--input-format", "stream-json", "--replay-user-messages"),
            *("--permission-mode", "acceptEdits", "--setting-sources", "user"),
            *(("--allowedTools", *allowed) if allowed else ()),
            *("--tools", ",".join([*READING, *EDITING, "Bash", *web])),
            *(("--resume", call.session.id) if call.session else ()),
        ]

    def reading(self) -> list[str]:
        return [
            *("--restricted", "--permission-mode", "dontAsk", "--no-session-persistence"),
            *("--settings", self.write("settings.json", json.dumps(_user_settings(self.env)))),
            *("--tools", ",".join(READING)),
            *(("--json-schema", json.dumps(self.call.schema)) if self.call.schema else ()),
        ]

    def read(self, event: dict[str, Any]) -> None:
        match event:
            case {"type": "system", "subtype": "init", "session_id": str(session)}:
                self.reply.session = self.reply.session or self.call.session or Session(session)
            case {"type": "system", "subtype": "api_retry", "error_status": 401, "attempt": int(attempt)}:
                if attempt > 1:  # one retry may renew a token; the other nine would take three minutes
                    self.reply.fail("not-logged-in", "the service answered 401")
                    self.done(linger=0)
            case {"type": "system", "subtype": "api_retry"}:
                self.call.on_action(f"waiting for the service ({event.get('error_status') or 'no connection'})")
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": resets_at}}:
                self.reply.resets_at = float(resets_at)
            case {"type": "assistant", "message": {"content": list(blocks)}}:
                self.category = event.get("error")
                for block in blocks:
                    if block["type"] == "tool_use" and block["name"] != "StructuredOutput":  # that is only the answer
                        self.act(block["name"], block["input"])
            case {"type": "user", "isReplay": True}:  # the model has it now; the first is the prompt
                self.reply.steered = self.said[: self.echoes]
                self.echoes = self.echoes + 1
            case {"type": "result"}:
                self.result(event)

    def result(self, event: dict[str, Any]) -> None:
        reply = self.reply
        usage = event.get("usage", {})
        total = float(event.get("total_cost_usd") or 0)
        answer = event.get("structured_output")
        reply.text = str(event.get("result") or "") if answer is None else json.dumps(answer)
        reply.tokens += sum(count for name, count in usage.items() if name.endswith("_tokens"))
        before = self.call.session.cost if self.call.session else 0.0  # the total runs on across resumes
        reply.cost = total - before if total >= before else total
        reply.session = reply.session and Session(reply.session.id, cost=total)
        reply.denied += [
            self.act(f"denied: {denial['tool_name']}", denial["tool_input"])
            for denial in event.get("permission_denials", [])
            if denial["tool_name"] in EDITING
        ]
        if event.get("is_error") and event.get("subtype") != "error_max_structured_output_retries":
            failure = FAILURES.get(self.category) or FAILURES.get(event.get("subtype"))
            detail = reply.text or " ".join(event.get("errors", []))
            reply.fail(failure or failure_of_status(event.get("api_error_status")), detail)
        elif event.get("is_error"):
            self.done(linger=0)  # an unusable answer, which the caller sees for itself, and no crash
            return
        if reply.failure or reply.steered == self.said:
            self.done()
        else:  # steering that came late starts one more turn, and with stdin closed that is the last
            self.complete = True
            self.more_to_say = False


class Claude(Program):
    program = "claude"
    turn = ClaudeTurn
    tested = "2.1.358"
    abilities = Abilities(read_only=True, resume=True, steer=True, cost=True, foreign=True, schema=True)
    install = "npm install -g @anthropic-ai/claude-code"
    login = "run `claude auth login`, or set ANTHROPIC_API_KEY"
    confinement = "permission rules and no sandbox"

    def logged_in(self) -> bool:
        return self.ask("auth", "status").code == 0


def _user_settings(env: Mapping[str, str]) -> dict[str, Any]:
    folder = Path(env.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    try:
        settings = json.loads((folder / "settings.json").read_bytes())
        return {key: settings[key] for key in USER_SETTINGS if key in settings}
    except (OSError, ValueError, TypeError):
        return {}
