"""Landlock is part of Linux, and needs no program and no privilege."""

import json
import os
import sys
from functools import cached_property
from pathlib import Path

from dietrich_adapters.sandboxes import landlock_start, servers
from dietrich_adapters.sandboxes.landlock_start import (
    ABI_FOR_RENAMES,
    ABI_FOR_SCOPES,
    ABI_FOR_SOCKET_FILES,
    ABI_FOR_TCP,
    ABI_FOR_TRUNCATING,
    ABI_FOR_UDP,
    Orders,
    abi,
)
from dietrich_adapters.sandboxes.protocol import Access, trial, without

# Locks between processes need /dev/shm, and pseudo-terminals need /dev/ptmx and /dev/pts.
_DEVICES = [Path("/dev", name) for name in ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")]
_PROC = Path("/proc")


class Landlock:
    name = "landlock"
    remedy = "Use Linux 6.7 or newer with Landlock switched on"
    ends_leftovers = False

    def fault(self, network: bool) -> str | None:
        if abi() < ABI_FOR_RENAMES:  # Before that, no file can be moved into another folder.
            return "it needs Linux 5.19 or newer with Landlock switched on"
        if not network and abi() < ABI_FOR_TCP and not self.has_own_network:
            return "before Linux 6.7 it cannot turn off the network, so it needs `sandbox-network`"
        return trial(self.wrap(["/bin/sh", "-c", ":"], Access(network=network)))

    def limits(self, network: bool) -> list[str]:
        limits = ["list hidden folders", "change the mode and times of your files", "write to /dev/shm and terminals"]
        if _PROC in _system_paths():
            limits.append("change your processes' settings in /proc")
        if abi() < ABI_FOR_TRUNCATING:
            limits.append("truncate your files")
        if abi() < ABI_FOR_SCOPES:
            limits.append("send signals to your processes")
        if abi() < ABI_FOR_SOCKET_FILES and not self.has_own_network:
            limits.append("connect to any socket file, also that of Docker or an ssh agent")
        if not network and not self.has_own_network:
            denied = "TCP" if abi() < ABI_FOR_UDP else "TCP and UDP"
            limits.append(f"use other protocols than {denied}, and reach other hosts on open ports")
        return limits

    def wrap(self, argv: list[str], access: Access) -> list[str]:
        return _wrap(argv, access, has_namespaces=self.has_own_network)

    @cached_property
    def has_own_network(self) -> bool:
        """Landlock's own rules know ports and no hosts, so a network namespace is better where one is allowed."""
        return not trial(_wrap(["/bin/sh", "-c", ":"], Access(), has_namespaces=True))


def _system_paths() -> list[Path]:
    """A browser writes to /proc to start its own sandbox. Root, who owns /proc, could change the kernel's settings."""
    return [*_DEVICES, _PROC] if _PROC.exists() and _PROC.stat().st_uid != os.getuid() else _DEVICES


def _wrap(argv: list[str], access: Access, has_namespaces: bool) -> list[str]:
    layers = access.layers()
    closed = [path for path, layer in layers if layer in ("private", "hidden")]
    orders = Orders(has_namespaces, access.network, readable=[], writable=[], sockets=list(map(str, access.sockets)))
    for path, layer in [(Path("/"), "readable"), *layers, *((path, "writable") for path in _system_paths())]:
        if layer in ("readable", "writable"):  # A rule can only allow. So all around a closed path is allowed.
            parts = without(path, [*closed, Path("/dev")] if layer == "readable" else closed)
            (orders.readable if layer == "readable" else orders.writable).extend(map(str, parts))
    if abi() < ABI_FOR_SOCKET_FILES:
        covered = [str(path) for path in servers.socket_files() if any(map(path.is_relative_to, access.hidden))]
        orders = orders._replace(covered=covered, bans_socket_files=access.is_strict and not has_namespaces)
    if not (access.network or has_namespaces):
        orders = orders._replace(ports=list(access.ports), closed_ports=sorted(servers.ports()))
    return [sys.executable, "-I", "-S", landlock_start.__file__, json.dumps(orders), *argv]
