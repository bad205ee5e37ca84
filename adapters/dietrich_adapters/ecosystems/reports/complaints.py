"""Reads the output of a linter or type checker. It knows the usual layouts, and no tool by name."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from dietrich_adapters.ecosystems.files import name_of

_LONGEST_LINE = 1000
_AFTER_A_PATH = re.compile(r"(?::|\(| line )(\d+)(?:[:,]\d+)*(?:-\d+(?::\d+)?)?[)\]]?:?")
_BEFORE_A_PATH = re.compile(r"^|[\s\[\"']")
_ROW = re.compile(r"\s+:?(\d+)(?::\d+)?(?:\s+\| (?=ERROR|WARNING)|\s+(?![\s|│]))(.*)")
_NO_COMPLAINT = re.compile(r">?\s*(\d+\s*)?[|│]|\d*\s+(\d+ +)?[-+] |\s*$|g?make(\[\d+\])?: ")
"""Quoted source, an empty line, or make's own report of the failure."""
_ABOUT_A_WHOLE_FILE = re.compile(r"(?i)\s*(would reformat|\[?(warn|error)|--- )|\S+: error")
_WORDS = re.compile(r"[^\W\d]{2}")


class Complaint(NamedTuple):
    path: str
    line: int
    """It is 0 if the complaint is about the whole file."""
    message: str

    def __str__(self) -> str:
        return ": ".join(filter(None, [f"{self.path}:{self.line}" if self.line else self.path, self.message]))


class _Paths:
    """Finds the tracked file that a tool means. A script may have started the tool in any folder."""

    def __init__(self, files: Collection[str], folder: str) -> None:
        self._folder = folder
        self._by_name: dict[str, set[str]] = defaultdict(set)
        for path in files:
            self._by_name[name_of(path)].add(path)

    def named(self, name: str) -> str | None:
        alike = self._by_name.get(name_of(name), set())
        if (path := posixpath.normpath(posixpath.join(self._folder, name)).lstrip("/")) in alike:
            return path
        return min((path for path in alike if f"/{path}".endswith(f"/{posixpath.normpath(name)}")), default=None)

    def at_end_of(self, text: str) -> str | None:
        names = (text[found.end() :] for found in _BEFORE_A_PATH.finditer(text))
        return next(filter(None, map(self.named, names)), None)


def read(output: str, files: Collection[str], folder: str) -> list[Complaint]:
    """Return the complaints about these files. The tool ran in `folder`, and a whole path starts at the tree's top."""
    lines = [line[:_LONGEST_LINE].rstrip() for line in output.splitlines()]
    found = _complaints(lines, _Paths(files, folder))
    return [complaint for complaint in found if not re.match(r"(note|info|help)\b", complaint.message)]


def _complaints(lines: list[str], paths: _Paths) -> Iterator[Complaint]:
    heading = None
    for number, line in enumerate(lines):
        if heading and (row := _ROW.fullmatch(line)):
            yield Complaint(heading, int(row[1]), " ".join(row[2].split()))
        elif not line and _ROW.fullmatch(lines[number - 1]):
            heading = None  # A summary may follow, which also starts with a number.
        elif _NO_COMPLAINT.match(line):
            continue
        elif located := _located(line, paths):
            heading = None
            yield located if _WORDS.search(located.message) else located._replace(message=_message_near(lines, number))
        elif _ABOUT_A_WHOLE_FILE.match(line):
            if path := next(filter(None, (paths.named(word.rstrip(":")) for word in line.split())), None):
                yield Complaint(path, 0, line.partition("\t")[0].strip())  # A diff has the time after a tab.
        elif path := paths.at_end_of(line):
            heading = path
            if paths.named(line) and not _ROW.fullmatch("".join(lines[number + 1 : number + 2])):
                yield Complaint(path, 0, "")


def _located(line: str, paths: _Paths) -> Complaint | None:
    for place in _AFTER_A_PATH.finditer(line):
        if path := paths.at_end_of(line[: place.start()]):
            return Complaint(path, int(place[1]), " ".join(line[place.end() :].split()).removeprefix("- "))
    return None


def _message_near(lines: list[str], number: int) -> str:
    """A place that stands alone follows its message, or else is followed by the source with the message under it."""
    before = lines[number - 1].strip() if number else ""
    marked = (line.strip(" ^-") for line in lines[number + 1 : number + 3] if line.lstrip().startswith("^"))
    return before or next(marked, "")
