"""Runs Codex through `codex exec --json`."""

import contextlib
import json
import re
import tempfile
from collections.abc import Mapping
from typing import Any

import tomlkit

from dietrich_adapters import secrets
from dietrich_adapters.agents import codex_settings
from dietrich_adapters.agents.program import Program, Turn
from dietrich_adapters.agents.protocol import Abilities, Access, Failure, Payer, Session, failure_of_status
from dietrich_adapters.process import Finished

# Codex ends a whole command, and drops its output, when a request reaches its proxy. Without the variables that name
# the proxy, only that request fails. bash and zsh read this before each command.
FORGET_PROXY = """unset BASH_ENV ZDOTDIR
[ -z "$HTTP_PROXY" ] || unset $(env | grep -F "=$HTTP_PROXY" | cut -d= -f1)
"""
PLACEHOLDERS = (".agents", ".aws", ".codex")  # The sandbox leaves these behind when it is stopped.
FAILURES: dict[Failure, str] = {
    "not-logged-in": r"^Your (access token|authentication session) could not be refreshed",
    # Another agent can take over from a model that is at capacity, as from one whose limit is reached.
    "usage-limit": r"hit your (usage limit|spend cap)|^Quota exceeded|out of credits|upgrade to Plus|is at capacity",
    "overloaded": r"high demand|^Connection failed|^stream disconnected",
}


class CodexTurn(Turn):
    text_is_for_the_user = False

    def arguments(self) -> list[str]:
        call = self.call
        settings = codex_settings.read(self.env)
        credentials = codex_settings.take_credentials(settings)
        hidden = codex_settings.hidden_variables(settings.pop("shell_environment_policy", {}), self.env)
        self.env |= credentials
        settings |= {
            "approval_policy": "never",
            "allow_login_shell": False,  # A login shell would lose the checkout's PATH.
            "shell_environment_policy.exclude": [*secrets.model_keys(), *credentials, *hidden],
            "project_doc_max_bytes": 0,  # The brief already includes the base's AGENTS.md.
            "skills.include_instructions": False,
        }
        if not call.network:
            settings["web_search"] = "disabled"
        flags = ["exec", "--json", "--ignore-user-config", "--ignore-rules", "--skip-git-repo-check"]
        flags += ["--disable", "unbounded_connection_retries"]
        flags += ["--disable", "apps", "--disable", "plugins"]  # They make tools of a ChatGPT account's connectors.
        if call.role == "work":
            (self.scratch / "tmp").mkdir()  # Commands must not be able to change the other files in `scratch`.
            self.env["TMPDIR"] = str(self.scratch / "tmp")
            settings |= self.sandbox_settings()
        else:
            flags += ["-s", "read-only", "--ephemeral"]
        if call.schema:
            flags += ["--output-schema", self.write("schema.json", json.dumps(_strict(call.schema)))]
        for key, value in settings.items():
            flags += ["-c", f"{key}={_toml(value)}"]
        if self.options.model:
            flags += ["-m", self.options.model]
        flags += self.options.arguments
        if call.session:
            flags += ["resume", call.session.id]
        return [*flags, "-"]

    def sandbox_settings(self) -> dict[str, Any]:
        call = self.call
        writable = [str(folder) for folder in call.writable]
        # A profile would override the user's own arguments for the sandbox.
        if any("sandbox_workspace_write" in argument for argument in self.options.arguments):
            older = {"network_access": call.network, "exclude_slash_tmp": True, "writable_roots": writable}
            return {"sandbox_mode": "workspace-write", "sandbox_workspace_write": older}
        git = call.folder / ".git"
        files = {":root": "read"} | dict.fromkeys([":tmpdir", str(call.folder), str(git), *writable], "write")
        files |= {str(git / "config"): "read"}  # It can name programs, which Dietrich's own git would then run.
        # Without the network, no socket can be opened at all. Behind a proxy that allows no host, loopback works.
        network = {"enabled": True, "allow_local_binding": True, "enable_socks5": False}
        startup = {"BASH_ENV": self.write(".zshenv", FORGET_PROXY), "ZDOTDIR": str(self.scratch)}
        return {
            "default_permissions": "dietrich",
            "permissions.dietrich": {"filesystem": files, "network": network},
            "features.network_proxy": not call.network,
            "shell_environment_policy.set": {} if call.network else startup,
        }

    def read(self, event: dict[str, Any]) -> None:
        reply = self.reply
        match event:
            case {"type": "thread.started", "thread_id": str(thread)}:
                reply.session = self.call.session or Session(thread)
            case {"type": "item.started", "item": {"type": "command_execution", "command": str(command)}}:
                self.call.on_action(re.sub(r"^\S*sh -l?c ", "run ", command))
            case {"type": "item.completed", "item": {"type": "file_change", "changes": list(changes)} as item}:
                paths = [change["path"].removeprefix(f"{self.call.folder}/") for change in changes]
                if item.get("status") == "failed":
                    self.call.on_refusal(f"edit {', '.join(paths)} (the patch was not applied)")
                else:
                    self.call.on_action(f"edit {', '.join(paths)}")
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)} as item}:
                if self.text_is_for_the_user:
                    reply.earlier_messages.append(reply.text)
                reply.text = text
                self.text_is_for_the_user = item.get("phase") == "final_answer"
            case {"type": "item.completed", "item": {"type": "web_search", "query": str(query)}}:
                self.call.on_action(f"search the web for {query}")
            case {"type": "error"}:
                self.call.on_action("waiting for the service")
            case {"type": "turn.completed", "usage": usage}:
                total = int(usage["input_tokens"] + usage["output_tokens"])  # This includes earlier turns.
                before = self.call.session.tokens if self.call.session else 0
                reply.tokens = total - before if total >= before else total
                reply.session = reply.session and Session(reply.session.id, tokens=total)
                self.done()
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                reply.fail(_failure(message), message)
                self.done()

    def conclude(self, finished: Finished) -> None:
        for name in PLACEHOLDERS:
            path = self.call.folder / name
            with contextlib.suppress(OSError):
                if path.is_dir():
                    path.rmdir()
                elif path.stat().st_size == 0:
                    path.unlink()


class Codex(Program):
    program = "codex"
    turn = CodexTurn
    tested = "0.177.3"
    abilities = Abilities(read_only=True, resume=True, foreign=True, schema=True)
    install = "npm install -g @openai/codex"
    login = "run `codex login`, or set CODEX_API_KEY"
    confinement = "its sandbox starts"
    least_version = "0.148.0"

    def logged_in(self) -> bool:
        env = self._environment()
        # `login status` knows neither a key in the environment nor a provider that needs no login.
        own_provider = codex_settings.read(env).get("model_provider", "openai") != "openai"
        return "CODEX_API_KEY" in env or own_provider or self.ask("login", "status").code == 0

    def command_access(self) -> Access:
        return "sandboxed"

    def payer(self) -> Payer | None:
        env = self._environment()
        if (provider := codex_settings.read(env).get("model_provider", "openai")) != "openai":
            return Payer(f"your account with {provider}")
        if "CODEX_API_KEY" in env:
            return Payer("the API key from CODEX_API_KEY, even if you have a subscription")
        if (status := self.ask("login", "status")).code:
            return None
        return Payer("your ChatGPT subscription", True) if "ChatGPT" in status.output else Payer("your stored API key")

    def sandbox_fault(self) -> str | None:
        if any(re.search("danger|landlock", argument) for argument in self.options.arguments):
            return None  # The user has chosen no sandbox, or another one than the trial would start.
        with tempfile.TemporaryDirectory(prefix="dietrich-") as home:  # A call ignores the user's settings too.
            finished = self.ask("sandbox", "--", "true", env={"CODEX_HOME": home})
        reason = finished.output.strip().rpartition("\n")[2][-300:]
        return f"its sandbox cannot start here: {reason}" if finished.code else None


def _failure(message: str) -> Failure:
    """Classify a failure by its message, because the `turn.failed` event has no code."""
    if status := re.match(r"(?:unexpected status|exceeded retry limit, last status:) (\d{3})", message):
        return failure_of_status(int(status[1]))
    return next((failure for failure, pattern in FAILURES.items() if re.search(pattern, message)), "crashed")


def _toml(value: Any) -> str:
    holder = tomlkit.inline_table()
    holder["value"] = value
    return holder.as_string().partition("=")[2].strip()[:-1]


def _strict(schema: Any) -> Any:
    """Make every property required and forbid all others. The service accepts no other schema.

    Some providers also refuse `minLength`. The caller validates the answer anyway.
    """
    if isinstance(schema, list):
        return [_strict(item) for item in schema]
    if not isinstance(schema, Mapping):
        return schema
    strict = {key: _strict(value) for key, value in schema.items() if key not in ("default", "minLength")}
    if schema.get("type") == "object":
        strict |= {"required": list(schema.get("properties", {})), "additionalProperties": False}
    return strict
