"""Runs Aider. It prints no events and always exits with 0, so the result comes from its log of model answers."""

import re

from dietrich_adapters.agents.program import Program, Turn
from dietrich_adapters.agents.protocol import Abilities, Access, Failure
from dietrich_adapters.process import Finished

DISABLED_FEATURES = (
    "pretty stream fancy-input check-update analytics show-release-notes show-model-warnings detect-urls auto-commits "
    "dirty-commits gitignore auto-lint auto-test suggest-shell-commands"
)
FAILURES: dict[str, Failure] = {
    "Authentication": "not-logged-in",
    "PermissionDenied": "not-logged-in",
    "RateLimit": "usage-limit",
    "InternalServer": "overloaded",
    "ServiceUnavailable": "overloaded",
    "APIConnection": "overloaded",
}


class AiderTurn(Turn):
    def arguments(self) -> list[str]:
        self.unsent.clear()
        self.env["COLUMNS"] = "2000"
        self.env["BROWSER"] = "true"  # --yes-always also agrees to opening a web page.
        flags = ["--message-file", self.write("brief.md", self.call.prompt), "--yes-always"]
        flags += [f"--{name}-history-file={self.scratch / name}" for name in ("chat", "input", "llm")]
        flags += [f"--no-{name}" for name in DISABLED_FEATURES.split()]
        if self.call.role != "work":
            flags += ["--chat-mode", "ask", "--dry-run"]
        if self.options.model:
            flags += ["--model", self.options.model]
        return [*flags, *self.options.arguments]

    def hear(self, line: str) -> None:
        if line.startswith("Applied edit to "):
            self.call.on_action(line)
        elif usage := re.match(r"Tokens: (.*?)\.(?: Cost: \$([\d.]+) message|\s*$)", line):
            counts = re.findall(r"([\d.]+)(k?) (?:sent|received)", usage[1])
            self.reply.tokens += round(sum(float(number) * (1000 if unit else 1) for number, unit in counts))
            if usage[2]:
                self.reply.cost = (self.reply.cost or 0) + float(usage[2])

    def conclude(self, finished: Finished) -> None:
        log = (self.scratch / "llm").read_text(errors="replace") if (self.scratch / "llm").exists() else ""
        last = re.split(r"(?m)^(?:LLM RESPONSE|TO LLM) ", log)[-1] if "\nLLM RESPONSE " in log else ""
        self.reply.text = "\n".join(re.findall(r"(?m)^ASSISTANT (.*)", last))
        self.complete = finished.ending == "exit" and bool(self.reply.text.strip())
        if not self.complete and (errors := re.findall(r"(?m)^litellm\.(\w+)Error: (.*)", finished.output)):
            name, message = errors[-1]
            self.reply.fail(FAILURES.get(name, "crashed"), message)


class Aider(Program):
    program = "aider"
    turn = AiderTurn
    tested = "0.86.2"
    install = "uv tool install --python 3.12 aider-chat"  # On a newer Python, pip picks a very old release.
    login = "set your provider's API key"
    abilities = Abilities(read_only=True, cost=True, foreign=True)
    confinement = "it edits, and runs no command"
    hidden = (".aider*", ".env")  # No flag keeps Aider from running the commands in these files.

    def command_access(self) -> Access:
        return "none"
