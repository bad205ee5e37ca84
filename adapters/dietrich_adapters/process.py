"""Runs a child process with a deadline and bounded memory for its output, and stops all that it started."""

import contextlib
import os
import re
import selectors
import shlex
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from dietrich_adapters.secrets import redact

LONGEST_LINE = 16 << 20
LONGEST_OUTPUT = 8 << 20
CANNOT_EXECUTE = 126
NOT_FOUND = 127

marks: dict[str, str] = {}
"""Variables that every child gets, so that it can be found again after a crash."""

RESTORE_DYLD = 'eval "${DIETRICH_DYLD-}"'
"""macOS removes the DYLD_* variables whenever /bin/sh starts. In a child of `run`, this command brings them back."""

Ending = Literal["exit", "timeout", "silence", "dismissed"]


class Cancelled(Exception):
    """The `cancel` event was set, and the child has been stopped."""


@dataclass(frozen=True)
class Finished:
    code: int
    output: str
    errors: str = ""
    ending: Ending = "exit"
    seconds: float = 0.0
    leftovers: int = 0
    """The number of processes that the child left running."""
    printed: int = 0
    """The size of the output in bytes, before it was cut."""
    long_output: str = ""
    """Without a dialogue: the output again, cut only beyond `LONGEST_OUTPUT`. Some test runners report in it."""


class Excerpt:
    """Keeps the start and the end of a stream."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._head = bytearray()
        self._tail = bytearray()
        self.total = 0

    def add(self, data: bytes) -> None:
        room = self._size // 4 - len(self._head)
        self.total += len(data)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[: -self._size * 3 // 4]

    def __str__(self) -> str:
        cut = self.total - len(self._head) - len(self._tail)
        gap = f"\n[... {cut:,} bytes left out ...]\n".encode() if cut else b""
        return redact((self._head + gap + self._tail).decode(errors="replace"))


class Dialogue:
    """Feeds a child's stdin and receives its stdout. This base class writes its text and then closes stdin."""

    def __init__(self, text: str = "") -> None:
        self.unsent = bytearray(text.encode(errors="replace"))
        self.more_to_say = False
        self.leave_by = float("inf")
        """The time on the monotonic clock at which the child is stopped, if it is still running."""

    def hear(self, line: str) -> None:
        """Handle one line of stdout."""

    def tick(self) -> None:
        """Do periodic work. This is called several times a second."""


class _Lines:
    """Splits only on \\n, because agents print U+2028 and U+0085 unescaped. An overlong line is dropped."""

    def __init__(self, on_line: Callable[[str], None]) -> None:
        self._on_line = on_line
        self._unfinished = bytearray()
        self._overlong = False

    def add(self, data: bytes) -> None:
        *whole, rest = (data or b"\n").split(b"\n")  # Empty data marks the end, which finishes the last line.
        for part in whole:
            if not self._overlong and (line := self._unfinished + part):
                self._on_line(redact(line.decode(errors="replace")))
            self._unfinished = bytearray()
            self._overlong = False
        self._unfinished += rest
        if len(self._unfinished) > LONGEST_LINE:
            self._unfinished = bytearray()
            self._overlong = True


def shell(command: str, env: Mapping[str, str]) -> list[str]:
    """Return the arguments with which `run` has sh run a command, so that all of `env` reaches it."""
    return ["/bin/sh", "-c", f"{RESTORE_DYLD}; {command}" if _saved_dyld(env) else command]


def _saved_dyld(env: Mapping[str, str]) -> dict[str, str]:
    pairs = [f"{name}={value}" for name, value in env.items() if re.fullmatch(r"DYLD_\w+", name, re.ASCII)]
    return {"DIETRICH_DYLD": shlex.join(["export", *pairs])} if pairs else {}


def run(
    command: str | Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    dialogue: Dialogue | None = None,
    silence: float | None = None,
    keep: int = 32_000,
    keep_alive_until: contextlib.ExitStack | None = None,
    cancel: threading.Event | None = None,
) -> Finished:
    """Run an argument list, or a string through sh. Without a dialogue, stderr is part of `output`.

    What the child leaves running is stopped at once, or when `keep_alive_until` closes.
    """
    from dietrich_adapters.process_tree import ProcessTree

    cancel = cancel or threading.Event()
    if cancel.is_set():
        raise Cancelled
    argv = shell(command, env) if isinstance(command, str) else list(command)
    mark = f"DIETRICH_CHILD_{os.urandom(8).hex()}"
    started = time.time()
    try:
        child = subprocess.Popen(
            argv,
            cwd=cwd,
            env={**env, **_saved_dyld(env), **marks, mark: "1", "PWD": str(cwd)},
            stdin=subprocess.PIPE if dialogue else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if dialogue else subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        )
    except OSError as error:
        message = f"{argv[0]}: {error.strerror}"
        return Finished(NOT_FOUND if isinstance(error, FileNotFoundError) else CANNOT_EXECUTE, message, message)

    tree = ProcessTree(mark, started, child.pid)
    output = Excerpt(keep)
    errors = Excerpt(8_000)
    sinks: dict[IO[bytes] | None, list[Excerpt | _Lines]] = {child.stderr: [errors], child.stdout: [output]}
    long_output = Excerpt(LONGEST_OUTPUT)
    sinks[child.stdout].append(_Lines(dialogue.hear) if dialogue else long_output)
    stopped = 0
    with child:
        try:
            ending = _supervise(child, sinks, dialogue or Dialogue(), timeout, silence or timeout, tree.track, cancel)
        finally:
            if keep_alive_until and child.poll() == 0:
                keep_alive_until.callback(tree.stop)
            else:
                stopped = tree.stop()
    leftovers = stopped if ending == "exit" else 0
    seconds = time.time() - started
    return Finished(
        child.returncode, str(output), str(errors), ending, seconds, leftovers, output.total, str(long_output)
    )


def _supervise(
    child: subprocess.Popen[bytes],
    sinks: Mapping[IO[bytes] | None, list[Excerpt | _Lines]],
    dialogue: Dialogue,
    timeout: float,
    silence: float,
    track_descendants: Callable[[], None],
    cancel: threading.Event,
) -> Ending:
    started = time.monotonic()
    last_output_at = started
    last_tracked_at = started
    with selectors.DefaultSelector() as pipes:
        for stream in filter(None, sinks):
            pipes.register(stream, selectors.EVENT_READ, sinks[stream])
        while child.poll() is None:
            if cancel.is_set():
                raise Cancelled
            dialogue.tick()
            _write(child.stdin, dialogue)
            if _read(pipes, 0.002 if dialogue.unsent else 0.05):
                last_output_at = time.monotonic()
            elif not pipes.get_map():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(0.05)
            now = time.monotonic()
            if now - last_tracked_at > 0.5:
                last_tracked_at = now
                track_descendants()
            if now > dialogue.leave_by:
                return "dismissed"
            if now - started > timeout:
                return "timeout"
            if now - last_output_at > silence:
                return "silence"
        # A process left behind may hold the pipes open, so take what is there and do not wait for their end.
        deadline = time.monotonic() + 1
        while _read(pipes, 0) and time.monotonic() < deadline:
            pass
        for sink in sinks[child.stdout]:
            sink.add(b"")
    return "exit"


def _read(pipes: selectors.BaseSelector, wait: float) -> bool:
    ready = pipes.select(wait) if pipes.get_map() else []
    for key, _ in ready:
        if not (data := os.read(key.fd, 1 << 16)):
            pipes.unregister(key.fileobj)
        for sink in key.data:
            sink.add(data)
    return bool(ready)


def _write(stdin: IO[bytes] | None, dialogue: Dialogue) -> None:
    if stdin is None or stdin.closed:
        return
    os.set_blocking(stdin.fileno(), False)
    try:
        if dialogue.unsent:
            del dialogue.unsent[: os.write(stdin.fileno(), dialogue.unsent)]
    except BlockingIOError:
        return
    except BrokenPipeError:
        dialogue.unsent.clear()
    if not dialogue.unsent and not dialogue.more_to_say:
        stdin.close()
