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
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

_SOCKET = "relay.socket"  # It is always named from its folder, because the path of a socket may have only 104 bytes.
_LISTENER = b"l"
_READY = b"r"
_STREAMS = [0, 1, 2]
Wrap = Callable[[list[str]], list[str]]


class RelayError(Exception):
    """The server did not start. The argument is what it printed."""


@contextmanager
def serving(
    wrap: Wrap, folder: Path, env: Mapping[str, str], ports: Sequence[int]
) -> Iterator[tuple[Wrap, list[socket.socket]]]:
    """Start the server through `wrap`. `folder` must be writable.

    Yield a function that sends a command to it, and sockets that listen on these ports of the sandbox's loopback.
    """
    program = [sys.executable, "-I", "-S", __file__]
    ours, theirs = socket.socketpair()
    with theirs:
        server = subprocess.Popen(
            wrap([*program, "serve", *map(str, ports)]),
            cwd=folder,
            env=env,
            stdin=theirs.fileno(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    with server, ours:
        listeners = []
        while (message := socket.recv_fds(ours, 1, 1))[0] == _LISTENER:
            listeners.append(socket.socket(fileno=message[1][0]))
        if message[0] != _READY:
            raise RelayError(server.communicate()[0].decode(errors="replace"))
        yield lambda argv: [*program, "send", str(folder), *argv], listeners


def _serve(ports: list[int]) -> None:
    """The server ends when its stdin closes, so also when Dietrich is killed."""
    dietrich = socket.socket(fileno=sys.stdin.fileno())
    for port in ports:
        for host, family in (("127.0.0.1", socket.AF_INET), ("::1", socket.AF_INET6)):
            with suppress(OSError), socket.create_server((host, port), family=family) as forwarded:
                socket.send_fds(dietrich, [_LISTENER], [forwarded.fileno()])
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(_SOCKET)
    listener.listen()

    def accept() -> None:
        while True:
            threading.Thread(target=_run, args=[listener.accept()[0]], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    dietrich.sendall(_READY)
    dietrich.recv(1)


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
        _serve(list(map(int, sys.argv[2:])))
    else:
        sys.exit(_send(*sys.argv[2:]))
