"""Runs several commands in one sandbox, so that the tests reach a server that an earlier command has started.

This file is also a program. As a server, it stays in the sandbox and starts the commands. As a client, it stands for
one command outside: it hands over its arguments, variables and streams, and exits with the command's code.
"""

import json
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

_SOCKET = "relay.socket"  # It is always named from its folder, because the path of a socket may have only 104 bytes.
_READY = b"ready\n"
_STREAMS = [0, 1, 2]
Wrap = Callable[[list[str]], list[str]]


class RelayError(Exception):
    """The server did not start. The argument is what it printed."""


@contextmanager
def serving(wrap: Wrap, folder: Path, env: Mapping[str, str]) -> Iterator[Wrap]:
    """Start the server through `wrap`, and yield a function that sends a command to it. `folder` must be writable."""
    program = [sys.executable, "-I", "-S", __file__]
    with subprocess.Popen(
        wrap([*program, "serve"]),
        cwd=folder,
        env=env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as server:
        assert server.stdout
        if (first_line := server.stdout.readline()) != _READY:
            raise RelayError((first_line + server.communicate()[0]).decode(errors="replace"))
        yield lambda argv: [*program, "send", str(folder), *argv]


def _serve() -> None:
    """The server ends when its stdin closes, so also when Dietrich is killed."""
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(_SOCKET)
    listener.listen()

    def accept() -> None:
        while True:
            threading.Thread(target=_run, args=[listener.accept()[0]], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    os.write(sys.stdout.fileno(), _READY)
    sys.stdin.read()


def _run(client: socket.socket) -> None:
    with client, client.makefile() as lines, suppress(OSError, ValueError):  # The client may have been stopped.
        stdin, stdout, stderr = socket.recv_fds(client, 1, len(_STREAMS))[1]
        argv, cwd, env = json.loads(lines.readline())
        code = subprocess.call(
            argv, cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True
        )
        for stream in (stdin, stdout, stderr):
            os.close(stream)
        client.sendall(bytes([code if code >= 0 else 128 - code]))


def _send(folder: str, *argv: str) -> int | str:
    with socket.socket(socket.AF_UNIX) as server, suppress(OSError):
        with chdir(folder):
            server.connect(_SOCKET)
        socket.send_fds(server, [b" "], _STREAMS)
        server.sendall(f"{json.dumps([argv, str(Path.cwd()), dict(os.environ)])}\n".encode())
        if answer := server.recv(1):
            return answer[0]
    return "The sandbox ended before the command did."


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        _serve()
    else:
        sys.exit(_send(*sys.argv[2:]))
