"""A program that restricts itself with Landlock, and then becomes the command. It imports only Python's own modules."""

import ctypes
import errno
import fcntl
import json
import os
import signal
import socket
import struct
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

# The first version of Landlock's ABI that can do each of these.
ABI_FOR_RENAMES = 2
ABI_FOR_TRUNCATING = 3
ABI_FOR_TCP = 4
ABI_FOR_SCOPES = 6
ABI_FOR_SOCKET_FILES = 9
ABI_FOR_UDP = 10

# These are from <linux/landlock.h>.
_CREATE_RULESET = 444
_ADD_RULE = 445
_RESTRICT_SELF = 446
_ASK_FOR_VERSION = 1
_PATH_BENEATH = 1
_NET_PORT = 2
_EXECUTE = 1 << 0
_WRITE_FILE = 1 << 1
_READ_FILE = 1 << 2
_READ_DIR = 1 << 3
_ALL_OF_THE_FIRST_ABI = (1 << 13) - 1
_REFER = 1 << 13
_TRUNCATE = 1 << 14
_RESOLVE_UNIX = 1 << 16
_FOR_A_FILE = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _RESOLVE_UNIX
_CONNECT_TCP = 1 << 1
_SEND_UDP = 1 << 3
_SIGNALS_AND_ABSTRACT_SOCKETS = 0b11

_LIBC = ctypes.CDLL(None, use_errno=True)
_NO_NEW_PRIVILEGES = 38
_CAPABILITIES_VERSION = 0x20080522
_NEW_NETWORK = 0x40000000
_NEW_USER = 0x10000000
_NEW_MOUNTS = 0x20000
_BIND = 1 << 12
_ALL_PRIVATE = 1 << 14 | 1 << 18
_SET_SECCOMP = 22
_WITH_A_FILTER = 2
_NUMBER_OF_SOCKET_CALL = {"x86_64": 41, "aarch64": 198}
_SET_INTERFACE_FLAGS = 0x8914
_UP_AND_RUNNING = 0x41


class Orders(NamedTuple):
    has_namespaces: bool
    network: bool
    readable: list[str]
    writable: list[str]
    sockets: list[str]
    ports: list[int] | None = None
    """If there is a list, a command may connect only to these ports, and to those that the system hands out."""
    closed_ports: Sequence[int] = ()
    """The user's servers, some of which listen on ports that the system has handed out."""
    covered: Sequence[str] = ()
    """The socket files to hide with a mount, because older kernels have no rule for them."""
    bans_socket_files: bool = False


def _call(function: str, *arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(argument) if isinstance(argument, int) else argument for argument in arguments]
    result: int = getattr(_LIBC, function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), function)
    return result


def abi() -> int:
    with suppress(OSError):
        if sys.platform == "linux":
            return _call("syscall", _CREATE_RULESET, None, 0, _ASK_FOR_VERSION)
    return 0


def _since(version: int, rights: int) -> int:
    return rights if abi() >= version else 0


def _enter_namespaces(orders: Orders) -> None:
    """An ordinary user needs a user namespace for the others, and keeps their ids in it."""
    uid = os.getuid()
    gid = os.getgid()
    _call("unshare", _NEW_MOUNTS | (0 if orders.network else _NEW_NETWORK) | (_NEW_USER if uid else 0))
    if uid:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    _call("mount", None, b"/", None, _ALL_PRIVATE, None)
    for path in orders.covered:
        with suppress(FileNotFoundError):
            _call("mount", b"/dev/null", os.fsencode(path), None, _BIND, None)
    if not orders.network:
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP_AND_RUNNING))


def _allow(ruleset: int, paths: list[str], rights: int) -> None:
    for path in paths:
        with suppress(FileNotFoundError, PermissionError):
            opened = os.open(path, os.O_PATH)
            rule = struct.pack("=Qi", rights if Path(path).is_dir() else rights & _FOR_A_FILE, opened)
            _call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
            os.close(opened)


def _allow_ports(ruleset: int, orders: Orders, rights: int) -> None:
    """A test's own server usually has the system choose its port."""
    first, last = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
    for port in set(range(first, last + 1)).difference(orders.closed_ports).union(orders.ports or []):
        _call("syscall", _ADD_RULE, ruleset, _NET_PORT, struct.pack("=QQ", rights, port), 0)


def _restrict(orders: Orders) -> None:
    socket_files = _since(ABI_FOR_SOCKET_FILES, _RESOLVE_UNIX)
    everything = _ALL_OF_THE_FIRST_ABI | _REFER | _since(ABI_FOR_TRUNCATING, _TRUNCATE) | socket_files
    protocols = 0 if orders.ports is None else _CONNECT_TCP | _since(ABI_FOR_UDP, _SEND_UDP)
    handled = struct.pack("=QQQ", everything, protocols, _since(ABI_FOR_SCOPES, _SIGNALS_AND_ABSTRACT_SOCKETS))
    ruleset = _call("syscall", _CREATE_RULESET, handled, len(handled), 0)

    _allow(ruleset, ["/"], _READ_DIR)
    _allow(ruleset, orders.readable, _READ_FILE | _EXECUTE)
    _allow(ruleset, orders.sockets, _READ_FILE | socket_files)
    _allow(ruleset, orders.writable, everything)
    if protocols:
        _allow_ports(ruleset, orders, protocols)

    _call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)


def _ban_socket_files() -> None:
    """Install a seccomp filter that refuses `socket(AF_UNIX)`."""
    load = 0x20
    if_equal = 0x15
    answer = 0x06
    program = [
        (load, 0, 0, 0),  # The number of the call.
        (if_equal, 0, 3, _NUMBER_OF_SOCKET_CALL[os.uname().machine]),
        (load, 0, 0, 16),  # Its first argument.
        (if_equal, 0, 1, socket.AF_UNIX),
        (answer, 0, 0, 0x50000 | errno.EACCES),
        (answer, 0, 0, 0x7FFF0000),  # Allow.
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
    _call("prctl", _SET_SECCOMP, _WITH_A_FILTER, struct.pack("HP", len(program), ctypes.addressof(code)))


def _drop_capabilities() -> None:
    """With them, root could read the variables of other processes, and leave the network namespace."""
    _call("capset", struct.pack("=Ii", _CAPABILITIES_VERSION, 0), bytes(24))


def main(written: str, *argv: str) -> None:
    orders = Orders(*json.loads(written))
    if orders.has_namespaces:
        _enter_namespaces(orders)
    _restrict(orders)
    if orders.bans_socket_files:
        _ban_socket_files()
    _drop_capabilities()
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the command would inherit that.
        signal.signal(number, signal.SIG_DFL)
    os.execv(argv[0], argv)


if __name__ == "__main__":
    main(*sys.argv[1:])
