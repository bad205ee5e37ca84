"""Starts a command as an ordinary user, on a machine that is restricted in one way: restricted.py HOW COMMAND..."""

import ctypes
import errno
import os
import platform
import struct
import sys
from pathlib import Path

LIBC = ctypes.CDLL(None, use_errno=True)
NEW_MOUNTS = 0x20000
NEW_USER = 0x10000000
ANY_NAMESPACE = 0x7E020000
BIND = 4096
CALLS = {"x86_64": {"clone": 56, "unshare": 272, "mount": 165}, "aarch64": {"clone": 220, "unshare": 97, "mount": 40}}
CLONE3 = 435


def become(user, flags=0):
    uid = os.getuid()
    gid = os.getgid()
    assert LIBC.unshare(NEW_USER | flags) == 0
    for name, line in (("setgroups", "deny"), ("uid_map", f"{user} {uid} 1"), ("gid_map", f"{user} {gid} 1")):
        Path("/proc/self", name).write_text(line)


def filter_like_docker():
    """Docker's default profile refuses mounts and new namespaces."""
    calls = CALLS[platform.machine()]
    load, if_equal, if_any_bit, answer = 0x20, 0x15, 0x45, 0x06
    allow, refuse = 0x7FFF0000, 0x50000
    program = [(load, 0, 0, 0)]
    for number, error in ((calls["unshare"], errno.EPERM), (calls["mount"], errno.EPERM), (CLONE3, errno.ENOSYS)):
        program += [(if_equal, 0, 1, number), (answer, 0, 0, refuse | error)]
    program += [(if_equal, 0, 3, calls["clone"]), (load, 0, 0, 16), (if_any_bit, 0, 1, ANY_NAMESPACE)]
    program += [(answer, 0, 0, refuse | errno.EPERM), (answer, 0, 0, allow)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
    zero = ctypes.c_long(0)
    assert LIBC.prctl(38, ctypes.c_long(1), zero, zero, zero) == 0
    assert LIBC.prctl(22, ctypes.c_long(2), struct.pack("HP", len(program), ctypes.addressof(code))) == 0


how, *command = sys.argv[1:]
become(0, NEW_MOUNTS)
if how == "masked-proc":  # With a part of /proc covered, as in a container, Linux mounts no new one.
    assert LIBC.mount(b"/dev/null", b"/proc/version", None, ctypes.c_long(BIND), None) == 0
if how == "no-user-namespaces":  # The one that is left is taken next.
    Path("/proc/sys/user/max_user_namespaces").write_text("1")
become(1000)
if how == "seccomp":
    filter_like_docker()
os.execvp(command[0], command)
