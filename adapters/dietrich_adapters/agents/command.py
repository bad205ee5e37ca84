"""Runs any program as an agent. It reads the brief on stdin and prints its answer on stdout."""

import json
import os
import sys

from dietrich_adapters.agents.program import Program, Turn
from dietrich_adapters.agents.protocol import Abilities
from dietrich_adapters.process import Finished


class CommandTurn(Turn):
    def arguments(self) -> list[str]:
        self.env["DIETRICH_ROLE"] = self.call.role
        self.env["DIETRICH_ROUND"] = str(self.call.round)
        self.env["DIETRICH_BRIEF"] = self.write("brief.md", self.call.prompt)
        self.env.pop("DIETRICH_SCHEMA", None)
        if self.call.schema:
            self.env["DIETRICH_SCHEMA"] = self.write("schema.json", json.dumps(self.call.schema))
        return super().arguments()

    def hear(self, line: str) -> None:
        if not self.call.schema and line.strip():
            self.call.on_action(line[:200])

    def conclude(self, finished: Finished) -> None:
        self.reply.text = finished.output
        self.complete = finished.ending == "exit" and finished.code == 0
        if finished.code == os.EX_TEMPFAIL:
            self.reply.fail("usage-limit", finished.errors or "it ended with exit 75")
        elif self.options.pty and finished.code == os.EX_PROTOCOL and finished.errors:
            self.reply.fail("asked", finished.errors)


class Command(Program):
    turn = CommandTurn
    # The user chose the command, so it is up to them that it is safe on untrusted code.
    abilities = Abilities(schema=True, foreign=True)

    def version(self) -> str | None:
        return "as given" if self.installed() else None

    def describe(self) -> str:
        return "it"

    def start(self, argv: list[str], turn: Turn) -> Finished:
        if self.options.pty:
            argv = [sys.executable, "-P", "-m", f"{__package__}.terminal", *argv]
        return super().start(argv, turn)
