"""Prepares a diff for the page: each finding goes to its line, and the untested lines are marked."""

import re
from dataclasses import dataclass, field
from itertools import zip_longest

from dietrich.base import text
from dietrich.checkouts import carry
from dietrich.git import Change
from dietrich.git.diff import Line
from dietrich.model.verdict import Finding, Verdict
from dietrich_adapters.secrets import scrub

MOST_LINES = 20_000
LONGEST_LINE = 2_000
MOST_LINES_UNFOLDED = 300
_LINE_OF_A_KEY = re.compile(r"""(?m)^[ \t"']*(?=\S*[a-z])(?=\S*[A-Z])[A-Za-z0-9+/]{60,}=*(\\n)?[ "',+]*$""")


@dataclass
class Note:
    finding: Finding
    anchor: str
    is_in_diff: bool = False


@dataclass
class Row:
    line: Line
    is_untested: bool
    notes: list[Note] = field(default_factory=list)


@dataclass
class File:
    change: Change
    remarks: list[str]
    hunks: list[list[Row]]

    @property
    def rows(self) -> list[Row]:
        return [row for hunk in self.hunks for row in hunk]

    @property
    def untested(self) -> int:
        return sum(row.is_untested for row in self.rows)

    @property
    def findings(self) -> int:
        return sum(len(row.notes) for row in self.rows)

    @property
    def is_unfolded(self) -> bool:
        return bool(self.findings) or (bool(self.change.new) and len(self.rows) <= MOST_LINES_UNFOLDED)


@dataclass
class AnnotatedDiff:
    files: list[File]
    notes: list[Note]


def of(changes: list[Change], verdict: Verdict, name: str, is_current: bool = True) -> AnnotatedDiff:
    """`name` starts each anchor. A verdict that is not current is about an earlier round, whose lines were others."""
    notes = [Note(finding, f"finding-{name}-{number}") for number, finding in enumerate(verdict.findings, 1)]
    untested = verdict.untested_lines if is_current else {}
    with_findings = {finding.path for finding in verdict.findings}
    files = {}
    room = MOST_LINES
    for change in sorted(changes, key=lambda change: change.path not in with_findings):
        files[change.path] = _file(change, set(untested.get(change.path, [])), room)
        room -= len(files[change.path].rows)
    for note in notes:
        if is_current and (row := _row_of(note.finding, list(files.values()))):
            row.notes.append(note)
            note.is_in_diff = True
    return AnnotatedDiff([files[change.path] for change in changes], notes)


def _file(change: Change, untested: set[int], room: int) -> File:
    remarks = _remarks(change)
    if any(map(carry.is_secret, change.paths)):
        return File(change, [*remarks, "not shown, because such files hold secrets"], [])
    if sum(map(len, change.hunks)) > room:
        return File(change, [*remarks, f"not shown, because the page has room for {MOST_LINES:,} lines"], [])
    hunks = [[Row(line, line.new in untested) for line in _without_secrets(hunk)] for hunk in change.hunks]
    return File(change, remarks, hunks)


def _remarks(change: Change) -> list[str]:
    remarks = ["binary"] if change.binary else []
    if not (change.old and change.new):
        return [*remarks, "new" if change.new else "deleted"]
    if change.old_path != change.path:
        remarks.append(f"renamed from {change.old_path}")
    if change.old.mode != change.new.mode:
        remarks.append(f"mode changed from {change.old.mode} to {change.new.mode}")
    return remarks


def _without_secrets(hunk: list[Line]) -> list[Line]:
    """The hunk is filtered as a whole, because a private key has many lines."""
    filtered = filtered_source("\n".join(line.text for line in hunk)).split("\n")
    pairs = zip_longest(hunk, filtered, fillvalue="")
    return [line._replace(text=_shortened(words)) for line, words in pairs if isinstance(line, Line)]


def filtered_source(lines: str) -> str:
    """An excerpt may begin inside a private key, below the line by which `scrub` knows one."""
    return _LINE_OF_A_KEY.sub("[base64, perhaps of a key]", scrub(lines))


def _shortened(line: str) -> str:
    rest = len(line) - LONGEST_LINE
    return f"{line[:LONGEST_LINE]} [and {text.count(rest, 'more character')}]" if rest > 0 else line


def _row_of(finding: Finding, files: list[File]) -> Row | None:
    """Return the last of the finding's lines that the diff shows. One of grade C was not found at its line."""
    if not finding.line or finding.grade == "C":
        return None
    numbers = range(finding.line, (finding.end_line or finding.line) + 1)
    rows = [row for file in files if finding.path in file.change.paths for row in file.rows]
    if finding.side == "old":
        return next((row for row in reversed(rows) if row.line.old in numbers), None)
    return next((row for row in reversed(rows) if row.line.new in numbers), None)
