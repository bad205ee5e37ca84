"""What all agents share that are a program with a prompt on stdin and events on stdout."""

import json
import re
import shutil
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from dietrich_adapters import process, secrets
from dietrich_adapters.agents.protocol import Abilities, Call, Options, Presence, Reply

LINGER = 5.0
LONGEST_ANSWER = 4 << 20


class Turn(process.Dialogue):
    """One call of a program. An adapter fills in `arguments` and `read`."""

    def __init__(self, options: Options, call: Call, scratch: Path) -> None:
        super().__init__(call.prompt)
        self.options = options
        self.call = call
        self.scratch = scratch
        self.reply = Reply()
        self.complete = False
        self.env = {**call.env, **secrets.model_keys(), **options.environment}

    def arguments(self) -> list[str]:
        """The command line after the program's name. May add to `env` and write to `scratch`."""
        return [*self.options.arguments]

    def read(self, event: dict[str, Any]) -> None:
        """Take one JSON event into `reply`, and call `done` on the last."""

    def conclude(self, finished: process.Finished) -> None:
        """Take in what only the program's end shows."""

    def done(self, linger: float = LINGER) -> None:
        self.complete = True
        self.more_to_say = False
        self.leave_by = time.monotonic() + linger

    def hear(self, line: str) -> None:
        try:
            if line.startswith("{"):
                self.read(json.loads(line))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            pass  # an event of an unknown shape; if it was the last, the missing result is reported

    def add_text(self, words: str) -> None:
        self.reply.text = (self.reply.text + words)[-LONGEST_ANSWER:]

    def act(self, tool: str, given: Mapping[str, Any]) -> str:
        """Report the call of a tool."""
        target = next((given[key] for key in ("file_path", "filePath", "command", "pattern") if given.get(key)), "")
        self.call.on_action(action := f"{tool} {str(target).removeprefix(f'{self.call.folder}/')}".strip()[:300])
        return action

    def write(self, name: str, text: str) -> str:
        (self.scratch / name).write_text(text, encoding="utf-8", errors="replace")
        return str(self.scratch / name)


class Program:
    """An `Agent` that starts its program once a call."""

    program: ClassVar[str] = ""
    turn: ClassVar[type[Turn]] = Turn
    install: ClassVar[str] = ""
    login: ClassVar[str] = ""
    confinement: ClassVar[str] = "no sandbox"
    abilities: ClassVar[Abilities] = Abilities()
    hidden: ClassVar[tuple[str, ...]] = ()
    tested: ClassVar[str] = ""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.argv = list(options.command or [self.program])

    def installed(self) -> bool:
        return bool(shutil.which(self.argv[0]))

    def presence(self) -> Presence:
        version = self.version()
        return Presence(version, self.logged_in() if version else None)

    def version(self) -> str | None:
        finished = self.ask("--version")
        if finished.code in (process.CANNOT_EXECUTE, process.NOT_FOUND):
            return None
        found = re.search(r"\d+\.\d+(\.\d+)?", finished.output)
        return found[0] if found else "unknown"

    def logged_in(self) -> bool | None:
        return None

    def sandbox_fault(self) -> str | None:
        return None

    def _environment(self) -> dict[str, str]:
        return {**secrets.environment(), **secrets.model_keys(), **self.options.environment}

    def ask(self, *arguments: str, env: Mapping[str, str] | None = None) -> process.Finished:
        """Run the program for something that needs no model, away from any repository's settings."""
        env = {**self._environment(), **(env or {})}
        with tempfile.TemporaryDirectory(prefix="dietrich-") as folder:
            return process.run([*self.argv, *arguments], cwd=Path(folder), env=env, timeout=60)

    def call(self, call: Call) -> Reply:
        with tempfile.TemporaryDirectory(prefix="dietrich-", ignore_cleanup_errors=True) as scratch:
            turn = self.turn(self.options, call, Path(scratch))
            finished = self.start([*self.argv, *turn.arguments()], turn)
            turn.conclude(finished)
        reply = turn.reply
        said = finished.errors.strip() or finished.output.strip()
        said = f"{said[:220]} ... {said[-280:]}" if len(said) > 500 else said  # the cause is before or after its help
        if finished.ending == "timeout" and not turn.complete:
            reply.fail("timed-out", f"it had not finished after {call.timeout:g} s")
        elif finished.ending == "silence" and not turn.complete:
            reply.fail("timed-out", f"it was silent for {call.silence:g} s")
        elif finished.code in (process.CANNOT_EXECUTE, process.NOT_FOUND) and not turn.complete:
            reply.fail("not-installed", said)
        elif not reply.failure and (not turn.complete or (finished.ending == "exit" and finished.code)):
            how = f"exit {finished.code}" if finished.code else "no result"
            reply.fail("crashed", f"{self.describe()} ended with {how}: {said or 'it printed nothing'}")
        return reply

    def start(self, argv: list[str], turn: Turn) -> process.Finished:
        call = turn.call
        return process.run(
            argv,
            cwd=call.folder,
            env=turn.env,
            timeout=call.timeout,
            silence=call.silence,
            dialogue=turn,
            keep=LONGEST_ANSWER,
            cancel=call.cancel,
        )

    def describe(self) -> str:
        return f"{self.argv[0]} {self.version()}"
