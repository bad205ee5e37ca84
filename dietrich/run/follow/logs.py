"""Cuts the log of a CI job down to the part that explains its failure."""

import re

from dietrich.base import text
from dietrich_adapters.ecosystems.files import name_of

ROOM_FOR_THE_END = 6_000
ROOM_FOR_EARLIER_LINES = 4_000
LONGEST_LINE = 400
LINES_AROUND = 2
_ESCAPE_SEQUENCE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[()][0-9A-Z])")
_TIME = re.compile(r"\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z (\d\d[OE][ +])?")
_END_OF_THE_SCRIPT = re.compile(r"##\[error\]Process completed|section_end:\d+:step_script")
_ALARM = re.compile(r"(?i)error|\bfail|panic|traceback|not ok\b")


def readable(printed: str) -> str:
    """Return the text as a terminal would leave it, without colours and times."""
    lines = []
    for line in _ESCAPE_SEQUENCE.sub("", printed).split("\n"):
        line = line[found.end() :] if (found := _TIME.match(line)) else line
        lines.append(line.rstrip().rpartition("\r")[2][:LONGEST_LINE])
    return text.escaped("\n".join(filter(None, lines)))


def excerpt(log: str, changed: list[str]) -> str:
    """Keep the end of what the job's script printed, and the earlier lines that report a failure."""
    ends = [found.start() for found in _END_OF_THE_SCRIPT.finditer(log)]
    shown = readable(log[: ends[-1]] if ends else log)  # The runner's cleaning up follows.
    if len(shown) <= ROOM_FOR_THE_END + ROOM_FOR_EARLIER_LINES:
        return shown
    cut = shown.find("\n", len(shown) - ROOM_FOR_THE_END)
    return f"{_reports_of_failure(shown[:cut].splitlines(), changed)}\n[...]{shown[cut:]}".lstrip()


def _reports_of_failure(lines: list[str], changed: list[str]) -> str:
    """A line that points into a changed file goes before the others."""
    in_the_change = re.compile("|".join(rf"{re.escape(name_of(path))}\W{{1,3}}(line )?\d" for path in changed) or "$^")
    chosen: set[int] = set()
    room = ROOM_FOR_EARLIER_LINES
    for pattern in (in_the_change, _ALARM):
        for at, line in enumerate(lines):
            if room > 0 and pattern.search(line):
                around = set(range(max(at - LINES_AROUND, 0), min(at + LINES_AROUND + 1, len(lines)))) - chosen
                room -= sum(len(lines[near]) + 1 for near in around)
                chosen |= around
    return "\n".join(lines[at] if at - 1 in chosen else f"[...]\n{lines[at]}" for at in sorted(chosen))
