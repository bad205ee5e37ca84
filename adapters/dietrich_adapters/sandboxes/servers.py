"""Lists the ports and socket files on which this computer's servers listen. Nothing connects to them."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

_LISTENING_TCP = "0A"
_LISTENING_SOCKET = "00010000"
NAME_SERVICES = [Path("/run/nscd"), Path("/run/systemd/resolve"), Path("/run/systemd/userdb"), Path("/var/lib/sss")]
"""The system looks up users and hosts through the sockets in these folders."""


def ports() -> set[int]:
    if sys.platform != "linux":
        return {connection.laddr.port for connection in _of_own_processes("tcp") if connection.status == "LISTEN"}
    rows = [*_table("tcp"), *_table("tcp6")]
    return {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == _LISTENING_TCP}


def socket_files() -> set[Path]:
    if sys.platform != "linux":
        names = [connection.laddr for connection in _of_own_processes("unix")]
    else:
        names = [row[7] for row in _table("unix") if row[7:] and row[3] == _LISTENING_SOCKET]
    found = {Path(os.path.realpath(name)) for name in names if name.startswith("/") and os.access(name, os.W_OK)}
    return {path for path in found if not any(map(path.is_relative_to, NAME_SERVICES))}


def _table(name: str) -> list[list[str]]:
    with suppress(OSError):
        return [line.split(maxsplit=7) for line in os.fsdecode(Path("/proc/net", name).read_bytes()).splitlines()[1:]]
    return []


def _of_own_processes(kind: str) -> Iterator[Any]:
    """macOS shows those of other users only to root."""
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error):
            yield from process.net_connections(kind)
