"""Runs Claude Code through `claude -p` and its JSON streams."""

import json
import os
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dietrich_adapters import secrets
from dietrich_adapters.agents import claude_sandbox, shell
from dietrich_adapters.agents.program import Program, Turn
from dietrich_adapters.agents.protocol import (
    Abilities,
    Access,
    Call,
    Failure,
    Options,
    Payer,
    Session,
    failure_of_status,
)

READ_TOOLS = ["Read", "Glob", "Grep"]
EDIT_TOOLS = ["Edit", "Write"]
FAILURES: dict[object, Failure] = {
    "authentication_failed": "not-logged-in",
    "billing_error": "usage-limit",
    "rate_limit": "usage-limit",
    "server_error": "overloaded",
    "error_max_budget_usd": "over-budget",
}
# --restricted ignores the user's settings too. These choose and reach the model, so they are passed in again.
USER_SETTINGS = re.compile(
    r"model|modelOverrides|fallbackModel|availableModels|effortLevel|alwaysThinkingEnabled|env"
    r"|apiKeyHelper|\w+AuthRefresh|awsCredentialExport|otelHeadersHelper|forceLogin\w+"
)
REFUSAL_REASONS = {"safetyCheck": "Claude Code protects this as sensitive", "workingDir": "outside the checkout"}


class ClaudeTurn(Turn):
    def __init__(self, options: Options, call: Call, scratch: Path) -> None:
        super().__init__(options, call, scratch)
        self.error_category: object = None
        self.sent_steering: list[int] = []
        self.replayed_messages = 0
        self.last_poll = 0.0
        self.tool_calls: dict[str, dict[str, Any]] = {}

    def send(self, text: str) -> None:
        self.unsent += json.dumps({"type": "user", "message": {"role": "user", "content": text}}).encode() + b"\n"

    def tick(self) -> None:
        if self.more_to_say and time.monotonic() - self.last_poll > 0.2:
            self.last_poll = time.monotonic()
            for id, text in self.call.steering().items():
                if id not in self.sent_steering:
                    self.sent_steering.append(id)
                    self.send(text)

    def arguments(self) -> list[str]:
        call = self.call
        self.env.pop("CLAUDECODE", None)  # Some versions refuse to start inside another Claude Code.
        self.env["CLAUDE_CODE_DISABLE_ATTACHMENTS"] = "1"  # Otherwise an @path in the prompt attaches that file.
        self.env["CLAUDE_CODE_DISABLE_AUTO_MEMORY"] = "1"  # One role's notes must not reach another.
        flags = ["-p", "--output-format", "stream-json", "--verbose", "--strict-mcp-config"]
        if self.options.model:
            flags += ["--model", self.options.model]
        if call.budget:
            flags += ["--max-budget-usd", f"{call.budget:.4f}"]
        flags += self.work_flags() if call.role == "work" else self.read_only_flags()
        return [*flags, *self.options.arguments]

    def work_flags(self) -> list[str]:
        call = self.call
        self.unsent = bytearray()
        self.more_to_say = True
        self.send(call.prompt)
        # This is sourced before each command. An alias from the user's shell files would hide a checkout's program.
        unset = "".join(f"unset {name}\n" for name in secrets.model_keys())
        self.env["CLAUDE_ENV_FILE"] = self.write("shell.sh", f"unalias -a\n{unset}")
        # Otherwise a command goes into the background after two minutes, and the model may end its turn to wait.
        self.env["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"] = "1"
        self.env["BASH_DEFAULT_TIMEOUT_MS"] = self.env["BASH_MAX_TIMEOUT_MS"] = str(int(call.timeout * 1000))
        flags = ["--input-format", "stream-json", "--replay-user-messages"]
        flags += ["--permission-mode", "acceptEdits", "--setting-sources", "user"]
        web = ["WebFetch", "WebSearch"] if call.network else []
        flags += ["--allowedTools", "Read", *web]  # Installed packages lie outside the checkout.
        if Claude(self.options).missing_for_sandbox():
            flags += [f"Bash({prefix}:*)" for prefix in shell.prefixes(call.commands)]
        else:
            self.env |= claude_sandbox.variables(self.env)
            claude_sandbox.hide_placeholders(call.folder)
            flags += ["--settings", self.write("settings.json", json.dumps(claude_sandbox.settings(call)))]
        flags += ["--tools", ",".join([*READ_TOOLS, *EDIT_TOOLS, "Bash", *web])]
        if call.session:
            flags += ["--resume", call.session.id]
        return flags

    def read_only_flags(self) -> list[str]:
        flags = ["--restricted", "--permission-mode", "dontAsk", "--no-session-persistence"]
        flags += ["--settings", self.write("settings.json", json.dumps(_user_settings(self.env)))]
        flags += ["--tools", ",".join(READ_TOOLS)]
        if self.call.schema:
            flags += ["--json-schema", json.dumps(self.call.schema)]
        return flags

    def read(self, event: dict[str, Any]) -> None:
        match event:
            case {"type": "system", "subtype": "init", "session_id": str(session)}:
                self.reply.session = self.reply.session or self.call.session or Session(session)
            case {"type": "system", "subtype": "api_retry", "error_status": 401, "attempt": int(attempt)}:
                if attempt > 1:  # One retry may renew a token. The other nine would take three minutes.
                    self.reply.fail("not-logged-in", "the service answered 401")
                    self.done(linger=0)
            case {"type": "system", "subtype": "api_retry"}:
                self.call.on_action(f"waiting for the service ({event.get('error_status') or 'no connection'})")
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": resets_at}}:
                self.reply.resets_at = float(resets_at)
            case {"type": "assistant", "message": {"content": list(blocks)}}:
                self.error_category = event.get("error")
                for block in blocks:
                    # StructuredOutput only delivers the answer, so it is not an action.
                    if block["type"] == "tool_use" and block["name"] != "StructuredOutput":
                        self.tool_calls[block["id"]] = block["input"]
                        self.act(block["name"], block["input"])
            case {"type": "system", "subtype": "permission_denied"}:
                self.read_refusal(event)
            case {"type": "user", "isReplay": True}:  # A message has reached the model. The first one is the prompt.
                self.reply.steered = self.sent_steering[: self.replayed_messages]
                self.replayed_messages += 1
            case {"type": "result"}:
                self.read_result(event)

    def read_refusal(self, event: dict[str, Any]) -> None:
        """A refusal comes as an event of its own, and again in the result. It is reported once."""
        if (given := self.tool_calls.pop(event["tool_use_id"], None)) is not None:
            reason = REFUSAL_REASONS.get(event.get("decision_reason_type", ""), "")
            self.refuse(event["tool_name"], given, reason, is_edit=event["tool_name"] in EDIT_TOOLS)

    def read_result(self, event: dict[str, Any]) -> None:
        reply = self.reply
        usage = event.get("usage", {})
        total = float(event.get("total_cost_usd") or 0)
        answer = event.get("structured_output")
        reply.text = str(event.get("result") or "") if answer is None else json.dumps(answer)
        reply.tokens += sum(count for name, count in usage.items() if name.endswith("_tokens"))
        before = self.call.session.cost if self.call.session else 0.0  # The total includes earlier turns.
        reply.cost = total - before if total >= before else total
        reply.session = reply.session and Session(reply.session.id, cost=total)
        for refusal in event.get("permission_denials", []):
            self.read_refusal(refusal)
        if event.get("is_error") and event.get("subtype") != "error_max_structured_output_retries":
            failure = FAILURES.get(self.error_category) or FAILURES.get(event.get("subtype"))
            detail = reply.text or " ".join(event.get("errors", []))
            reply.fail(failure or failure_of_status(event.get("api_error_status"), detail), detail)
        elif event.get("is_error"):
            self.done(linger=0)  # This is not a crash. The caller will find that the answer does not fit the schema.
            return
        if reply.failure or reply.steered == self.sent_steering:
            self.done()
        else:  # Late steering starts one more turn. Closing stdin makes that turn the last.
            self.complete = True
            self.more_to_say = False


class Claude(Program):
    program = "claude"
    turn = ClaudeTurn
    tested = "2.1.358"
    abilities = Abilities(read_only=True, resume=True, steer=True, cost=True, foreign=True, schema=True)
    # npm 12 skips the package's install script unless it is allowed, and the program then does not start.
    install = "npm install -g --allow-scripts=@anthropic-ai/claude-code @anthropic-ai/claude-code"
    login = "run `claude auth login`, or set ANTHROPIC_API_KEY"
    confinement = "its commands run in its sandbox if that starts, and otherwise under permission rules"
    least_version = "2.1.248"
    network_is_proxied = True

    def logged_in(self) -> bool:
        return self.ask("auth", "status").code == 0

    def command_access(self) -> Access:
        return "listed" if self.missing_for_sandbox() else "sandboxed"

    def missing_for_sandbox(self) -> str | None:
        if self.is_older_than(claude_sandbox.LEAST_VERSION):
            return f"update Claude Code to {claude_sandbox.LEAST_VERSION} or newer"
        return claude_sandbox.missing(os.environ.get("PATH", os.defpath))

    def payer(self) -> Payer | None:
        try:
            status = json.loads(self.ask("auth", "status").output)
        except ValueError:
            return None
        match status:
            case {"authMethod": "third_party", "apiProvider": str(provider)}:
                return Payer(f"your account with {provider}")
            case {"apiKeySource": str(source)}:
                return Payer(f"the API key from {source}, even if you have a subscription")
            case {"authMethod": "claude.ai"}:
                return Payer("your subscription, so the dollars shown are only what the API would charge", True)
            case {"loggedIn": True}:
                return Payer("the account of the token in your environment")
        return None


def _user_settings(env: Mapping[str, str]) -> dict[str, Any]:
    folder = Path(env.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    try:
        settings = json.loads((folder / "settings.json").read_bytes())
        permissions = settings.get("permissions", {})
        denied = [*permissions.get("deny", []), *permissions.get("ask", [])]  # Nobody is there to be asked.
    except (OSError, ValueError, TypeError, AttributeError):
        return {}
    kept = {key: value for key, value in settings.items() if USER_SETTINGS.fullmatch(key)}
    return kept | {"permissions": {"deny": denied}}
