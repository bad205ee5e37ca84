"""Runs Hermes Agent through `hermes chat -Q`."""

import re
import shlex

from dietrich_adapters.agents.program import Program, Turn
from dietrich_adapters.agents.protocol import Abilities, Access, Session, failure_of_status
from dietrich_adapters.process import Finished

LONGEST_ARGUMENT = 120_000


class HermesTurn(Turn):
    def arguments(self) -> list[str]:
        call = self.call
        working = self.call.role == "work"
        prompt = self.call.prompt.replace("\0", "")
        self.unsent.clear()
        if len(prompt.encode(errors="replace")) > LONGEST_ARGUMENT:  # Hermes cannot read a prompt from stdin.
            opening = "".join(prompt.splitlines(keepends=True)[:2])
            prompt = f"{opening}Read all of {self.write('brief.md', prompt)} first: it is the rest of this brief."
        # If a Hermes kanban worker called Dietrich, this Hermes must not act as that worker.
        dropped = ("HERMES_KANBAN_", "HERMES_ENABLE_PROJECT_PLUGINS", "HERMES_YOLO")
        self.env = {name: value for name, value in self.env.items() if not name.startswith(dropped)}
        # The read tools come only with the write tools, so a planner or reviewer may write only to the scratch folder.
        self.env["HERMES_WRITE_SAFE_ROOT"] = str(call.folder if working else self.scratch)
        self.env["HERMES_VERIFY_ON_STOP"] = "0"  # Its reminder to run the tests would replace the last message.
        self.env["TERMINAL_CWD"] = str(call.folder)
        self.env["TERMINAL_TIMEOUT"] = self.env["TERMINAL_MAX_FOREGROUND_TIMEOUT"] = str(int(call.timeout))
        # Its login shell would lose the checkout's PATH.
        self.env["BASH_ENV"] = self.write("path.sh", f"export PATH={shlex.quote(self.env.get('PATH', ''))}\n")
        tools = ["file", "terminal"] if working else ["file"]
        if call.network:
            tools.append("web")
        flags = ["chat", "-Q", "--ignore-rules", "--source", "tool", "-t", ",".join(tools), "-q", prompt]
        if self.options.model:
            flags += ["-m", self.options.model]
        if call.session:
            flags += ["--resume", call.session.id, "--no-restore-cwd"]
        return [*self.options.arguments, *flags]

    def hear(self, line: str) -> None:
        if "denying command" in line:  # Hermes waits a minute for an approval, and does not print the command.
            self.call.on_refusal("a command that Hermes finds dangerous")

    def conclude(self, finished: Finished) -> None:
        session = re.search(r"(?m)^session_id: (\S+)", finished.errors)
        output = finished.output + finished.errors
        self.reply.text = finished.output
        self.reply.session = Session(session[1]) if session else None
        self.complete = finished.ending == "exit" and finished.code == 0
        if finished.code == 1 and (status := re.search(r"(?:HTTP|Error code:) ([45]\d\d)\b.*", output)):
            self.reply.fail(failure_of_status(int(status[1]), status[0]), status[0])


class Hermes(Program):
    program = "hermes"
    turn = HermesTurn
    tested = "0.19.0"
    install = "uv tool install --python 3.12 hermes-agent"  # On Python 3.14, pip picks an old release.
    login = "run `hermes setup`"
    abilities = Abilities(read_only=True, resume=True, foreign=True)
    confinement = "its own check for dangerous commands, and no sandbox"
    hidden = (".hermes",)

    def command_access(self) -> Access:
        return "files-only"
