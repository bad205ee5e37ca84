"""The base classes for an agent that is a program, which reads a prompt on stdin and prints events on stdout."""

import json
import re
import shutil
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from packaging.version import InvalidVersion, Version

from dietrich_adapters import process, secrets
from dietrich_adapters.agents.protocol import Abilities, Access, Call, Options, Payer, Presence, Reply

LINGER = 5.0
"""The seconds that a program has to exit after its last event."""
LONGEST_ANSWER = 4 << 20


class Turn(process.Dialogue):
    """One call of a program. An adapter overrides `arguments` and `read`."""

    def __init__(self, options: Options, call: Call, scratch: Path) -> None:
        super().__init__(call.prompt)
        self.options = options
        self.call = call
        self.scratch = scratch
        self.reply = Reply()
        self.complete = False
        self.env = {**call.env, **secrets.model_keys(), **options.environment}

    def arguments(self) -> list[str]:
        """Return the command line after the program's name. This may also add to `env` and write to `scratch`."""
        return [*self.options.arguments]

    def read(self, event: dict[str, Any]) -> None:
        """Update `reply` from one JSON event. Call `done` on the last event."""

    def conclude(self, finished: process.Finished) -> None:
        """Update `reply` from the exit code and the output, after the program has ended."""

    def done(self, linger: float = LINGER) -> None:
        self.complete = True
        self.more_to_say = False
        self.leave_by = time.monotonic() + linger

    def hear(self, line: str) -> None:
        try:
            if line.startswith("{"):
                self.read(json.loads(line))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            pass  # The event has an unknown shape. If it was the last one, the missing result is reported.

    def add_text(self, words: str) -> None:
        self.reply.text = (self.reply.text + words)[-LONGEST_ANSWER:]

    def act(self, tool: str, given: Mapping[str, Any]) -> str:
        """Report a tool call, and return its description."""
        action = self._describe(tool, given)
        self.call.on_action(action)
        return action

    def refuse(self, tool: str, given: Mapping[str, Any], reason: str = "", *, is_edit: bool = False) -> None:
        """Report a tool call that the program did not carry out."""
        refusal = self._describe(tool, given) + (f" ({reason})" if reason else "")
        self.call.on_refusal(refusal)
        if is_edit and (self.call.folder / _target(given)).resolve().is_relative_to(self.call.folder.resolve()):
            self.reply.denied.append(refusal)

    def _describe(self, tool: str, given: Mapping[str, Any]) -> str:
        return f"{tool} {_target(given).removeprefix(f'{self.call.folder}/')}".strip()[:300]

    def write(self, name: str, text: str) -> str:
        (self.scratch / name).write_text(text, encoding="utf-8", errors="replace")
        return str(self.scratch / name)


def _target(given: Mapping[str, Any]) -> str:
    return str(next((given[key] for key in ("file_path", "filePath", "command", "pattern") if given.get(key)), ""))


class Program:
    """An `Agent` that starts its program once for each call."""

    program: ClassVar[str] = ""
    turn: ClassVar[type[Turn]] = Turn
    install: ClassVar[str] = ""
    login: ClassVar[str] = ""
    confinement: ClassVar[str] = "no sandbox"
    abilities: ClassVar[Abilities] = Abilities()
    hidden: ClassVar[tuple[str, ...]] = ()
    tested: ClassVar[str] = ""
    least_version: ClassVar[str] = ""
    """Older versions of the program lack a flag that the adapter passes."""
    network_is_proxied: ClassVar[bool] = False
    """Even with the network, its sandbox lets commands out only through a proxy."""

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

    def is_older_than(self, least: str) -> bool:
        """A version that cannot be read is given the benefit of the doubt. So is that of another program."""
        if Path(self.argv[0]).name != self.program:
            return False
        try:
            return Version(self.version() or "") < Version(least)
        except InvalidVersion:
            return False

    def logged_in(self) -> bool | None:
        return None

    def sandbox_fault(self) -> str | None:
        return None

    def command_access(self) -> Access:
        return "unknown"

    def missing_for_sandbox(self) -> str | None:
        """If the program's commands are only restricted because something is missing here, say what to install."""
        return None

    def payer(self) -> Payer | None:
        return None

    def _environment(self) -> dict[str, str]:
        return {**secrets.environment(), **secrets.model_keys(), **self.options.environment}

    def ask(self, *arguments: str, env: Mapping[str, str] | None = None) -> process.Finished:
        """Run a subcommand that needs no model. It runs in an empty folder, so no repository's settings apply."""
        env = {**self._environment(), **(env or {})}
        with tempfile.TemporaryDirectory(prefix="dietrich-") as folder:
            return process.run([*self.argv, *arguments], cwd=Path(folder), env=env, timeout=60)

    def call(self, call: Call) -> Reply:
        with tempfile.TemporaryDirectory(prefix="dietrich-", ignore_cleanup_errors=True) as scratch:
            turn = self.turn(self.options, call, Path(scratch))
            finished = self.start([*self.argv, *turn.arguments()], turn)
            turn.conclude(finished)
        reply = turn.reply
        output = finished.errors.strip() or finished.output.strip()
        if len(output) > 500:  # The cause may come before or after a long usage text.
            output = f"{output[:220]} ... {output[-280:]}"
        if finished.ending == "timeout" and not turn.complete:
            reply.fail("timed-out", f"it had not finished after {call.timeout:g} s")
        elif finished.ending == "silence" and not turn.complete:
            reply.fail("timed-out", f"it was silent for {call.silence:g} s")
        elif finished.code in (process.CANNOT_EXECUTE, process.NOT_FOUND) and not turn.complete:
            reply.fail("not-installed", output)
        elif not reply.failure and (not turn.complete or (finished.ending == "exit" and finished.code)):
            how = f"exit {finished.code}" if finished.code else "no result"
            reply.fail("crashed", f"{self.describe()} ended with {how}: {output or 'it printed nothing'}")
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
