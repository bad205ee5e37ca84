"""Runs the program that the arguments name on a terminal of its own, and types stdin into that."""

import os
import re
import sys
import threading
import time
from contextlib import suppress

import pexpect

PATIENCE = 5.0
_ESCAPES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)|[()][A-Z0-9]|[=>78])")
_QUESTION = re.compile(
    r"(?i)(\?|[\[(]y(es)?/no?\S*[\])]|press \w+.*|(pass(word|phrase)|token|key|choice|select).*:|>)[ :]*$"
)
_PIECE = 1000  # a terminal cuts a longer line off, unless Ctrl-D hands it over in pieces


def _type(terminal: int, text: str) -> None:
    """Without the characters that a terminal would take for a signal or an edit."""
    with suppress(OSError):
        for line in re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", "?", text).removesuffix("\n").split("\n"):
            pieces = [line[at : at + _PIECE // 4] for at in range(0, len(line), _PIECE // 4)]
            os.write(terminal, ("\x04".join(pieces) + "\n").encode())
        os.write(terminal, b"\x04")


def main() -> int:
    brief = sys.stdin.buffer.read().decode(errors="replace")
    child = pexpect.spawn(
        "/bin/sh",
        ["-c", 'exec "$@"', "sh", *sys.argv[1:]],
        echo=False,
        dimensions=(50, 2000),
        encoding="utf-8",
        codec_errors="replace",
    )
    threading.Thread(target=_type, args=(child.child_fd, brief), daemon=True).start()
    rest = ""
    last = ""
    heard = time.monotonic()
    while True:
        try:
            *lines, rest = (rest + child.read_nonblocking(1 << 16, timeout=0.2)).split("\n")
        except pexpect.EOF:
            break
        except pexpect.TIMEOUT:
            question = _ESCAPES.sub("", rest).strip() or last
            if time.monotonic() - heard > PATIENCE and _QUESTION.search(question[-300:]):
                print(question[-300:], file=sys.stderr)
                return os.EX_PROTOCOL
            continue
        lines = [_ESCAPES.sub("", line).rstrip("\r").rpartition("\r")[2] for line in lines]
        heard = time.monotonic()
        last = lines[-1].strip() if lines else last
        rest = rest[-(4 << 20) :]
        sys.stdout.buffer.write("".join(f"{line}\n" for line in lines).encode())
        sys.stdout.flush()
    sys.stdout.buffer.write(_ESCAPES.sub("", rest).encode())
    child.wait()
    return child.exitstatus if child.exitstatus is not None else 1


if __name__ == "__main__":
    sys.exit(main())
