"""Runs the program named in the arguments on a pseudo-terminal, and types stdin into it."""

import os
import re
import sys
import threading
import time
from contextlib import suppress

import pexpect

QUESTION_TIMEOUT = 5.0
"""If the output ends in a question and stops for this many seconds, the program is waiting for an answer."""
_ESCAPES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)|[()][A-Z0-9]|[=>78])")
_QUESTION = re.compile(
    r"(?i)(\?|[\[(]y(es)?/no?\S*[\])]|press \w+.*|(pass(word|phrase)|token|key|choice|select).*:|>)[ :]*$"
)
# A terminal truncates a long line, unless Ctrl-D sends it in pieces. This many characters are at most 1000 bytes.
_PIECE_LENGTH = 250


def _type(terminal: int, text: str) -> None:
    """Type the text, but replace the characters that a terminal would treat as a signal or an editing key."""
    with suppress(OSError):
        for line in re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", "?", text).removesuffix("\n").split("\n"):
            pieces = [line[at : at + _PIECE_LENGTH] for at in range(0, len(line), _PIECE_LENGTH)]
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
    unfinished = ""
    last_line = ""
    last_output_at = time.monotonic()
    while True:
        try:
            *lines, unfinished = (unfinished + child.read_nonblocking(1 << 16, timeout=0.2)).split("\n")
        except pexpect.EOF:
            break
        except pexpect.TIMEOUT:
            question = _ESCAPES.sub("", unfinished).strip() or last_line
            if time.monotonic() - last_output_at > QUESTION_TIMEOUT and _QUESTION.search(question[-300:]):
                print(question[-300:], file=sys.stderr)
                return os.EX_PROTOCOL
            continue
        lines = [_ESCAPES.sub("", line).rstrip("\r").rpartition("\r")[2] for line in lines]
        last_output_at = time.monotonic()
        if lines:
            last_line = lines[-1].strip()
        unfinished = unfinished[-(4 << 20) :]
        sys.stdout.buffer.write("".join(f"{line}\n" for line in lines).encode())
        sys.stdout.flush()
    sys.stdout.buffer.write(_ESCAPES.sub("", unfinished).encode())
    child.wait()
    return child.exitstatus if child.exitstatus is not None else 1


if __name__ == "__main__":
    sys.exit(main())
