"""Keeps the tests off the network, and away from the agents and credentials of whoever runs them."""

import ctypes
import fcntl
import json
import os
import socket
import struct
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"
AGENTS = {"claude", "codex", "gemini", "opencode", "aider", "hermes", "qwen", "copilot"}
QUIET = {
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DO_NOT_TRACK": "1",
    "npm_config_update_notifier": "false",
}
NEW_NET = 0x40000000
NEW_USER = 0x10000000
SET_FLAGS = 0x8914
UP = 0x41


def leave_the_network():
    """What `unshare -n` does, for this process and all that it starts. Only loopback remains."""
    uid = os.getuid()
    gid = os.getgid()
    if sys.platform != "linux" or ctypes.CDLL(None).unshare(NEW_NET | (NEW_USER if uid else 0)):
        return
    if uid:
        for name, line in (("setgroups", "deny"), ("uid_map", f"{uid} {uid} 1"), ("gid_map", f"{gid} {gid} 1")):
            Path("/proc/self", name).write_text(line)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SET_FLAGS, struct.pack("16sH14x", b"lo", UP))


def programs_without_agents(folder):
    """A folder for PATH with this machine's programs, but for any coding agent."""
    places = [*os.environ["PATH"].split(":"), Path.home() / ".cargo/bin", TOOLS / "conda/bin"]
    for place in filter(Path.is_dir, map(Path, places)):
        for name in os.listdir(place) if place.name != "shims" else ():  # noqa: PTH208
            if name not in AGENTS and not os.path.lexists(folder / name):
                (folder / name).symlink_to(place.absolute() / name)
    return folder


def environment(home, programs):
    """Nothing is inherited, but for the place of the Rust toolchain.

    The sandbox is on as by default. The test's own folder is opened, so that a suite can tell the test what it did.
    """
    (home / "tmp").mkdir(parents=True)
    (home / ".gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.invalid\n")
    return QUIET | {
        "PATH": f"{Path(sys.executable).parent}:{programs}",
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "LANG": "C.UTF-8",
        "DIETRICH_SANDBOX_WRITABLE": json.dumps([str(home.parent)]),
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
    }
