"""Finds the worktrees of a repository that a turn has touched, and tells them from those of other people."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from dietrich.git.command import execute
from dietrich.hook.stop import session as sessions
from dietrich.hook.stop import working_tree
from dietrich.hook.stop.session import Session
from dietrich.hook.stop.working_tree import Place

_EDITING_TOOLS = ("Edit", "MultiEdit", "NotebookEdit", "Write")
_WORD = re.compile(r"""(["'])([^\0\n]*?)\1|([^\0\s;&|<>()]+)""")
_LONGEST_TURN_SECONDS = 6 * 3600  # A session that was killed during a turn seems to be at work for ever.


class Worktrees(NamedTuple):
    own: list[Place]
    foreign: list[Path]
    """The roots of those in which another session or the user may have worked."""


def of_turn(visited: list[Place], session: Session, session_id: str, transcript: Path | None) -> Worktrees:
    """`visited` has the places that the event names, which are all in one repository."""
    common_dir = visited[0].common_dir
    if not (common_dir / "worktrees").is_dir():
        return Worktrees(visited, [])
    roots = _roots(visited[0])
    new = {root for root in roots if _is_made_since(root, session.prompt_time)}
    written, mentioned = _paths_in_tool_calls(transcript, session.transcript_offset, visited[0].folder)
    edited = _holders(written, roots)
    taken = _of_other_sessions(common_dir, session, session_id) - edited - {Path(session.home)}
    further = {*map(Path, session.worktrees), *edited, *(_holders(mentioned, roots) & new)}
    places = with_roots(visited, further)
    own = [place for place in places if place.root not in taken]
    foreign = (roots - new - {place.root for place in own}) | taken
    return Worktrees(own, sorted(foreign))


def with_roots(places: list[Place], roots: set[Path]) -> list[Place]:
    """Add those of the roots that are still working trees of the same repository."""
    found = map(working_tree.find, sorted(roots - {place.root for place in places}))
    further = [place for place in found if place and place.root == place.folder]
    return [*places, *(place for place in further if place.common_dir == places[0].common_dir)]


def _roots(place: Place) -> set[Path]:
    rows = execute(place.root, "worktree", "list", "--porcelain").text.split("\n")
    return {Path(row.removeprefix("worktree ")) for row in rows if row.startswith("worktree ")}


def _is_made_since(root: Path, time: float) -> bool:
    link = root / ".git"
    return link.is_file() and link.stat().st_mtime >= time


def _holders(paths: set[Path], roots: set[Path]) -> set[Path]:
    """Return the nearest root above each path, because one worktree may lie inside another."""
    nearest = (next((folder for folder in (path, *path.parents) if folder in roots), None) for path in paths)
    return set(filter(None, nearest))


def _of_other_sessions(common_dir: Path, session: Session, session_id: str) -> set[Path]:
    """Return the roots in which another session has had a turn at the same time as this one."""
    roots = set()
    for other in sessions.others(common_dir, session_id, session.prompt_time - _LONGEST_TURN_SECONDS):
        work = other.worktrees.get(other.home)
        if work and (work.phase in ("working", "waiting") or other.stop_time >= session.prompt_time):
            roots.add(Path(other.home))
    return roots


def _paths_in_tool_calls(transcript: Path | None, offset: int, cwd: Path) -> tuple[set[Path], set[Path]]:
    """Return the files that the agent's tools have written, and each word of its shell commands as a path."""
    written = set()
    mentioned = set()
    for folder, tool, arguments in _tool_calls(transcript, offset):
        if tool in _EDITING_TOOLS:
            file = arguments.get("file_path") or arguments.get("notebook_path")
            written.add(Path(os.path.realpath(cwd / folder / str(file))))
        for _, quoted, bare in _WORD.findall(str(arguments.get("command", ""))):
            mentioned.add(Path(os.path.realpath(cwd / folder / (quoted or bare))))
    return written, mentioned


def _tool_calls(transcript: Path | None, offset: int) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yield each call's folder, tool and arguments. The format is not promised, so any other row is skipped."""
    if not transcript:
        return
    with suppress(OSError), transcript.open("rb") as rows:
        rows.seek(offset)
        for row in rows:
            with suppress(ValueError, LookupError, TypeError):
                entry = json.loads(row)
                for block in entry["message"]["content"]:
                    if block["type"] == "tool_use":
                        yield str(entry.get("cwd", "")), block["name"], dict(block["input"])
