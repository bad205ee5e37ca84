"""Passes the connections to a port in a sandbox on to the same port of this computer."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def forwarding(listener: socket.socket, tried_ports: set[int] | None) -> Iterator[None]:
    """`listener` was opened in the sandbox's network. Its port is added to `tried_ports` at the first connection."""
    thread = threading.Thread(target=_accept, args=[listener, tried_ports], daemon=True)
    thread.start()
    with listener:
        try:
            yield
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()


def _accept(listener: socket.socket, tried_ports: set[int] | None) -> None:
    with suppress(OSError):
        while True:
            client, _ = listener.accept()
            if tried_ports is not None:
                tried_ports.add(listener.getsockname()[1])
            threading.Thread(target=_connect, args=[client], daemon=True).start()


def _connect(client: socket.socket) -> None:
    with client:
        for host in ("127.0.0.1", "::1"):
            with suppress(OSError), socket.create_connection((host, client.getsockname()[1])) as server:
                answers = threading.Thread(target=_copy, args=[server, client], daemon=True)
                answers.start()
                _copy(client, server)
                answers.join()
                return


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)
