"""Exports the README's picture: `dietrich demo`, as it really appears on a terminal."""

import os
import re
import sys
import tempfile
from pathlib import Path

import pexpect
from rich.console import Console
from rich.text import Text

WIDTH = 100


def screen() -> str:
    with tempfile.TemporaryDirectory() as home:
        env = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "HOME": home, "TERM": "xterm", "LANG": "C.UTF-8"}
        demo = pexpect.spawn("dietrich demo", env=env, dimensions=(60, WIDTH), encoding="utf-8", timeout=120)
        shown = demo.read()
    if demo.wait():
        sys.exit(shown)
    # What stood between hiding and showing the cursor was the live line, which is erased again.
    return re.sub(r"(?s)\x1b\[\?25l.*?\x1b\[\?25h(\r\x1b\[1A\x1b\[2K)?", "", shown).replace("\r", "")


if __name__ == "__main__":
    console = Console(record=True, width=WIDTH, force_terminal=True)
    console.print(Text.from_ansi(screen().strip()))
    svg = console.export_svg(title="dietrich demo")
    # The picture loads nothing from elsewhere.
    Path(__file__).parents[1].joinpath("docs/demo.svg").write_text(re.sub(r"(?s)@font-face \{.*?\}\s*", "", svg))
