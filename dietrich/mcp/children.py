"""Runs Dietrich's own commands for the server. Each has a process of its own, so that it can outlast a call."""

import asyncio
import json
import os
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.config.sources import CALLED_BY_AGENT, SETTINGS_TREE
from dietrich_adapters import secrets

Fields = dict[str, Any]
SECONDS_TO_REJOIN = 60


@dataclass
class _Unfinished:
    subject: object
    task: asyncio.Task[Fields]
    rejoin_by: float = 0

    def serves(self, subject: object) -> bool:
        """A result that nobody waited for may rest on anything that has changed since, such as a service."""
        return subject == self.subject and not self.task.done() and time.monotonic() < self.rejoin_by


class Children:
    def __init__(self) -> None:
        self._processes: set[asyncio.subprocess.Process] = set()
        self._unfinished: dict[tuple[str, ...], _Unfinished] = {}

    async def ask(self, command: str, *words: str, stdin: str = "", settings_tree: str = "") -> Fields:
        """Return the JSON that the command prints. If this is cancelled, the command is told to end."""
        pipe = asyncio.subprocess.PIPE
        argv = [sys.executable, "-P", "-m", "dietrich", command, "--json", *words]
        env = secrets.environment() | secrets.withheld() | {CALLED_BY_AGENT: "1", SETTINGS_TREE: settings_tree}
        env.pop("CLAUDECODE", None)  # Some versions of Claude Code refuse to start inside another.
        process = await asyncio.create_subprocess_exec(*argv, env=env, stdin=pipe, stdout=pipe, stderr=pipe)
        self._processes.add(process)
        try:
            out, errors = await process.communicate(stdin.encode(errors="replace"))
        except asyncio.CancelledError:
            with suppress(ProcessLookupError):
                process.terminate()
            await process.communicate()  # It first stops the tests or the agent that it started.
            raise
        finally:
            self._processes.discard(process)
        try:
            return dict(json.loads(out))
        except ValueError:
            cause = f"`dietrich {command}` ended with exit {process.returncode}, and gave no result."
            detail = text.clip(os.fsdecode(errors), 2000)
            raise Inconclusive(cause, "Try again.", detail=detail) from None

    async def ask_for_a_while(
        self, words: tuple[str, ...], settings_tree: str, subject: object, seconds: float
    ) -> Fields | None:
        """Return None if the command needs longer. It goes on, and the same call about the same subject rejoins it."""
        command = self._unfinished.get(words)
        if not command or not command.serves(subject):
            if command:
                command.task.cancel()
            command = _Unfinished(subject, asyncio.create_task(self.ask(*words, settings_tree=settings_tree)))
            self._unfinished[words] = command
        command.rejoin_by = time.monotonic() + seconds + SECONDS_TO_REJOIN
        try:
            await asyncio.wait([command.task], timeout=seconds)
        except asyncio.CancelledError:
            command.rejoin_by = 0
            command.task.cancel()
            raise
        return command.task.result() if command.task.done() and not command.task.cancelled() else None

    def terminate(self) -> None:
        """A run in the background is no child of the server, and goes on."""
        for process in self._processes:
            with suppress(ProcessLookupError):
                process.terminate()
