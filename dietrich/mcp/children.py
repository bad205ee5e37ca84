"""Runs Dietrich's own commands for the server. Each has a process of its own, so that it can outlast a call."""

import asyncio
import json
import os
import sys
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich_adapters import secrets

Fields = dict[str, Any]


class Children:
    def __init__(self) -> None:
        self._processes: set[asyncio.subprocess.Process] = set()
        self._unfinished: dict[tuple[str, ...], tuple[Hashable, asyncio.Task[Fields]]] = {}

    async def ask(self, command: str, *words: str, stdin: str = "") -> Fields:
        """Return the JSON that the command prints. If this is cancelled, the command is told to end."""
        pipe = asyncio.subprocess.PIPE
        argv = [sys.executable, "-P", "-m", "dietrich", command, "--json", *words]
        env = secrets.environment() | secrets.withheld()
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

    async def ask_for_a_while(self, words: tuple[str, ...], subject: Hashable, seconds: float) -> Fields | None:
        """Return None if the command needs longer. It goes on, and the same call about the same subject rejoins it."""
        earlier_subject, task = self._unfinished.get(words, (None, None))
        if task and earlier_subject != subject:
            task.cancel()
        if not task or earlier_subject != subject:
            task = asyncio.create_task(self.ask(*words))
            self._unfinished[words] = subject, task
        await asyncio.wait([task], timeout=seconds)
        if not task.done() or task.cancelled():
            return None
        if self._unfinished.get(words) == (subject, task):
            del self._unfinished[words]
        return task.result()

    def terminate(self) -> None:
        """A run in the background is no child of the server, and goes on."""
        for process in self._processes:
            with suppress(ProcessLookupError):
                process.terminate()
