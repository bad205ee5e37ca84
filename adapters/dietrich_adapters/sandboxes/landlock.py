"""Landlock is part of Linux, and needs no program and no privilege.

This file is also a program, which restricts itself and then becomes the command.
"""

import ctypes
import fcntl
import json
import os
import signal
import socket
import struct
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from dietrich_adapters.sandboxes.protocol import Access, trial, without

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
_EXECUTE = 1 << 0
_WRITE_FILE = 1 << 1
_READ_FILE = 1 << 2
_READ_DIR = 1 << 3
_ALL_OF_THE_FIRST_ABI = (1 << 13) - 1
_REFER = 1 << 13
_TRUNCATE = 1 << 14
_RESOLVE_UNIX = 1 << 16
_FOR_A_FILE = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _RESOLVE_UNIX
_TCP = 0b0011
_UDP = 0b1100
_SIGNALS_AND_ABSTRACT_SOCKETS = 0b11

_NO_NEW_PRIVILEGES = 38
_CAPABILITIES_VERSION = 0x20080522
_NEW_NETWORK = 0x40000000
_NEW_USER = 0x10000000
_SET_INTERFACE_FLAGS = 0x8914
_UP_AND_RUNNING = 0x41

# Locks between processes need /dev/shm, and pseudo-terminals need /dev/ptmx and /dev/pts.
_DEVICES = [Path("/dev", name) for name in ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")]


class Landlock:
    name = "landlock"
    remedy = "Use Linux 6.7 or newer with Landlock switched on"
    ends_leftovers = False

    def fault(self, network: bool) -> str | None:
        if _abi() < ABI_FOR_RENAMES:  # Before that, no file can be moved into another folder.
            return "it needs Linux 5.19 or newer with Landlock switched on"
        if not network and _abi() < ABI_FOR_TCP and not self._can_have_own_network:
            return "before Linux 6.7 it cannot turn off the network, so it needs `sandbox-network`"
        return trial(self.wrap(["/bin/sh", "-c", ":"], Access(network=network)))

    def limits(self, network: bool) -> list[str]:
        limits = ["list hidden folders", "change the mode and times of your files", "write to /dev/shm and terminals"]
        if _abi() < ABI_FOR_TRUNCATING:
            limits.append("truncate your files")
        if _abi() < ABI_FOR_SCOPES:
            limits.append("send signals to your processes")
        if _abi() < ABI_FOR_SOCKET_FILES:
            limits.append("connect to any socket file, also that of Docker or an ssh agent")
        elif network:
            limits.append("connect to socket files that are not hidden")
        if not network and not self._can_have_own_network:
            denied = "TCP" if _abi() < ABI_FOR_UDP else "TCP and UDP"
            limits.append(f"use other protocols than {denied} (denied here even on loopback)")
        return limits

    def wrap(self, argv: list[str], access: Access) -> list[str]:
        return _wrap(argv, access, own_network=not access.network and self._can_have_own_network)

    @cached_property
    def _can_have_own_network(self) -> bool:
        """Landlock's own rules deny loopback too, so a network namespace is better where the system allows one."""
        return not trial(_wrap(["/bin/sh", "-c", ":"], Access(), own_network=True))


def _wrap(argv: list[str], access: Access, own_network: bool) -> list[str]:
    orders = json.dumps([access.writable, access.hidden, access.network, own_network], default=str)
    return [sys.executable, "-I", "-m", __name__, orders, *argv]


def _call(function: str, *arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(argument) if isinstance(argument, int) else argument for argument in arguments]
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), function)
    return result


def _abi() -> int:
    with suppress(OSError):
        if sys.platform == "linux":
            return _call("syscall", _CREATE_RULESET, None, 0, _ASK_FOR_VERSION)
    return 0


def _since(abi: int, rights: int) -> int:
    return rights if _abi() >= abi else 0


def _enter_own_network() -> None:
    """Only loopback remains. An ordinary user needs a user namespace for that, and keeps their ids in it."""
    uid = os.getuid()
    gid = os.getgid()
    _call("unshare", _NEW_NETWORK | _NEW_USER if uid else _NEW_NETWORK)
    if uid:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP_AND_RUNNING))


def _allow(ruleset: int, paths: Iterable[Path], rights: int) -> None:
    for path in paths:
        with suppress(FileNotFoundError, PermissionError):
            opened = os.open(path, os.O_PATH | os.O_NOFOLLOW)
            rule = struct.pack("=Qi", rights if path.is_dir() else rights & _FOR_A_FILE, opened)
            _call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
            os.close(opened)


def _restrict(access: Access, own_network: bool) -> None:
    """A rule can only allow. So a path is hidden by allowing all that lies around it."""
    socket_files = _since(ABI_FOR_SOCKET_FILES, _RESOLVE_UNIX)
    everything = _ALL_OF_THE_FIRST_ABI | _REFER | _since(ABI_FOR_TRUNCATING, _TRUNCATE) | socket_files
    protocols = 0 if access.network or own_network else _TCP | _since(ABI_FOR_UDP, _UDP)
    handled = struct.pack("=QQQ", everything, protocols, _since(ABI_FOR_SCOPES, _SIGNALS_AND_ABSTRACT_SOCKETS))
    ruleset = _call("syscall", _CREATE_RULESET, handled, len(handled), 0)

    reading = _READ_FILE | _EXECUTE | (socket_files if access.network else 0)
    _allow(ruleset, [Path("/")], _READ_DIR)
    _allow(ruleset, without(Path("/"), [*access.hidden, Path("/dev")]), reading)
    for path in (*access.writable, *_DEVICES):
        _allow(ruleset, without(path, access.hidden), everything)

    _call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)


def _drop_capabilities() -> None:
    """With them, root could read the variables of other processes, and leave the network namespace."""
    _call("capset", struct.pack("=Ii", _CAPABILITIES_VERSION, 0), bytes(24))


def main(orders: str, *argv: str) -> None:
    writable, hidden, network, own_network = json.loads(orders)
    if own_network:
        _enter_own_network()
    _restrict(Access([*map(Path, writable)], [*map(Path, hidden)], network), own_network)
    _drop_capabilities()
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the command would inherit that.
        signal.signal(number, signal.SIG_DFL)
    os.execv(argv[0], argv)


if __name__ == "__main__":
    main(*sys.argv[1:])
