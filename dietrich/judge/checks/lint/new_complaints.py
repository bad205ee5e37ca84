"""The project's own linter and type checker must have no complaint that they did not have before the change."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from dietrich.base import text
from dietrich.git import Files
from dietrich.judge.change.candidate import Candidate, Weight, weighed
from dietrich.judge.checks.lint.linting import Lint
from dietrich.model.verdict import Checked, Finding, NotChecked, Observation
from dietrich_adapters.ecosystems.reports.complaints import Complaint

MOST_SHOWN = 30


class _Traits(NamedTuple):
    """What stays the same about a complaint when its line moves."""

    path: str
    message: str
    source: str


# A complaint is old if it has stayed, if it has moved to another file with its line, or if its line was edited.
_MATCHES: list[Callable[[_Traits], object]] = [
    lambda traits: traits,
    lambda traits: (traits.message, traits.source or traits.path),
    lambda traits: (traits.path, traits.message),
]


def check(candidate: Candidate, lints: list[Lint]) -> Iterator[Observation]:
    for lint in lints:
        if lint.why_not or not lint.after:
            yield NotChecked(f"`{lint.command}` was left out: {lint.why_not}.")
        elif not lint.before:
            yield Checked(what=f"`{lint.command}`: no complaints", seconds=lint.after.seconds)
        elif not lint.before.clean and not (lint.old and lint.new):
            yield NotChecked(f"`{lint.command}` fails on the base too, and its complaints cannot be compared.")
        elif (new := _new(candidate, lint)) or lint.before.clean:
            yield weighed(_finding(lint.command, new, lint.after.output), Weight.HOLDS, candidate)
        else:
            yield Checked(what=f"`{lint.command}`: no new complaints", seconds=lint.after.seconds)


def _finding(command: str, new: list[Complaint], output: str) -> Finding:
    if new:
        what = f"`{command}` has {text.count(len(new), 'new complaint')}: {text.one_line(new[0].message, 150)}"
    else:
        what = f"`{command}` fails, and passed before the change"
    rest = [f"... and {len(new) - MOST_SHOWN} more"] if len(new) > MOST_SHOWN else []
    return Finding(
        rule="new-lint",
        path=new[0].path if new else None,
        line=(new[0].line or None) if new else None,
        what=f"{what.rstrip('.: ')}.",
        why="The project holds its code to this check.",
        fix="Correct the code, and do not silence the check. Complaints from before the change may stay.",
        detail="\n".join([*map(str, new[:MOST_SHOWN]), *rest]) or text.clip(output, 3000),
    )


def _new(candidate: Candidate, lint: Lint) -> list[Complaint]:
    renames = {change.old_path: change.path for change in candidate.changes if change.old_path != change.path}
    stems = {PurePosixPath(path).stem for pair in renames.items() for path in pair}
    new_traits = _traits(lint.new, candidate.new, stems)
    new = list(zip(lint.new, new_traits, strict=True))
    old = _traits(lint.old, candidate.old, stems)
    old = [traits._replace(path=renames.get(traits.path, traits.path)) for traits in old]
    for key in _MATCHES:
        shared = Counter(map(key, old)) & Counter(key(traits) for _, traits in new)
        shared_too = shared.copy()
        old = [traits for traits in old if not _take(shared, key(traits))]
        new = [(complaint, traits) for complaint, traits in new if not _take(shared_too, key(traits))]
    found = [complaint for complaint, _ in new]
    added = {(change.path, line.new) for change in candidate.changes for line in change.lines("+")}
    if len(found) == len(lint.new) and lint.before and not lint.before.clean:
        # All old complaints are gone. They may have stopped the command before it came to the rest of the old code.
        found = [complaint for complaint in found if (complaint.path, complaint.line) in added]
    return sorted(found, key=lambda complaint: ((complaint.path, complaint.line) not in added, complaint))


def _take(counts: Counter[object], key: object) -> bool:
    counts[key] -= 1
    return counts[key] >= 0


def _traits(complaints: list[Complaint], files: Files, renamed: set[str]) -> list[_Traits]:
    """A message may hold numbers, paths and the name of a renamed module. None of them tells complaints apart."""
    texts = files.texts(list({complaint.path for complaint in complaints}))
    lines = {path: content.split("\n") for path, content in texts.items()}
    found = []
    for complaint in complaints:
        words = re.findall(r"\w+", re.sub(r"(?<!\S)\S*/[^\s/]*\.\w+", "", complaint.message))
        message = " ".join(word for word in words if not word.isdigit() and word not in renamed)
        source = "".join(lines.get(complaint.path, [])[complaint.line - 1 : complaint.line]).strip()
        found.append(_Traits(complaint.path, message, source))
    return found
