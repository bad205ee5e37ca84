"""Many tasks. A card is a run that has not started, and each is worked by a process of its own."""

import re
import subprocess
from collections.abc import Callable
from contextlib import suppress

from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich.git import Repo
from dietrich.ledger import Ledger
from dietrich.model.run import RunRecord
from dietrich_adapters import process

_ITEM = re.compile(r"(\s*)(?:[-*+]|\d+[.)])\s+\[([ xX])\]\s+(.*)")
_NEARLY_AN_ITEM = re.compile(r"\s*+(?:[-*+•–]|\d+[.)])?\s*(\[ *\](?![(\[,])|☐)\s*\w")
REMEDY = "Write each task as `- [ ] task`."


def checklist(content: str) -> list[tuple[str, int | None]]:
    """Each open item with its indented lines, and the place in this list of the item that it is nested in."""
    items: list[tuple[str, int | None]] = []
    above: list[tuple[int, int | None]] = []  # the indent and the place of each enclosing item; None if it is done
    for number, line in enumerate(map(str.rstrip, content.replace("\xa0", " ").expandtabs(4).split("\n")), 1):
        if found := _ITEM.fullmatch(line):
            above = [one for one in above if one[0] < len(found[1])]
            parent = next((place for _, place in reversed(above) if place is not None), None)
            above.append((len(found[1]), len(items) if found[2] == " " else None))
            items += [(found[3], parent)] if found[2] == " " else []
        elif _NEARLY_AN_ITEM.match(line):
            raise UsageError(f"Line {number} is no proper item: {text.one_line(line, 60)}", REMEDY)
        elif line[:1].isspace() and above and (place := above[-1][1]) is not None:
            items[place] = (f"{items[place][0]}\n{line.strip()}", items[place][1])
        elif line and not line[:1].isspace():
            above = []
    if not items:
        raise UsageError("The file has no open item.", REMEDY)
    return items


def cards(ledger: Ledger) -> list[RunRecord]:
    """Oldest first."""
    return [card for card in ledger.runs(["card"]) if card.state != "discarded"][::-1]


def obstacle(repo: Repo, ledger: Ledger, card: RunRecord) -> str | None:
    """Why a card cannot start yet."""
    for parent in map(ledger.stored, card.after):
        if not (commit := parent.verdict.commit) or parent.undone:
            return f"waits for {parent.number}, which is {parent.standing}"
        if not repo.contains(f"refs/heads/{card.branch}" if card.branch else "HEAD", commit):
            return f"waits for {parent.number}, whose commit is on {parent.verdict.branch}; merge that"
    return None


def work(
    repo: Repo,
    ledger: Ledger,
    width: int,
    start: Callable[[str], subprocess.Popen[bytes]],
    tell: Callable[[RunRecord], None],
) -> None:
    """Until no card can start and none is at work, here or under another worker. A card's own lock makes it one's."""
    mine: dict[str, subprocess.Popen[bytes]] = {}
    tried = set[str]()
    try:
        while not process.HALT.is_set():
            for number in [number for number, child in mine.items() if child.poll() is not None]:
                if mine.pop(number).returncode != UsageError.exit_code:  # or another worker was first
                    tell(ledger.run(number))
            unfinished = list(ledger.runs(["card"], ["queued", "running"]))[::-1]
            held = {card.number for card in unfinished if ledger.is_attended(card.number)}
            waited_for = {number for card in unfinished for number in card.after}
            others_at_work = held or any(map(ledger.is_attended, waited_for))
            for card in unfinished:
                if len(mine) < width and card.number not in tried | held and not obstacle(repo, ledger, card):
                    tried.add(card.number)
                    mine[card.number] = start(card.number)
            if not mine and not others_at_work:
                return
            process.HALT.wait(0.2)
    finally:
        for child in mine.values():
            with suppress(OSError):
                child.terminate()  # it pauses
        for child in mine.values():
            child.wait()
