"""What the stop hook remembers about one session of an agent, in one repository."""

import hashlib
import json
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from dietrich.base import text

VERSION = 2
_FOLDER = "dietrich/stop-v1"
_SECONDS_TO_KEEP = 14 * 24 * 3600  # By then `git gc` may have dropped the tree that a session started from.

Phase = Literal["working", "waiting", "unsettled", "settled"]
"""`waiting` is for a background task. `unsettled` says that the agent has left work that is red, or has no verdict."""


@dataclass
class Start:
    """A working tree as it was before the agent's work."""

    head: str | None
    tree: str | None = None
    """The files without the agent's work, if they are not those of `head`."""
    digest: str = ""
    time: float = 0
    root: str = ""
    folder: str = ""
    branch: str = ""
    ignored_settings: dict[str, str] = field(default_factory=dict)
    """The text of each settings file that git ignores, and that therefore no tree holds."""
    recent_commits: list[str] = field(default_factory=list)
    """The commits that already existed, though their dates do not show it."""
    is_borrowed: bool = False
    """The agent came here during the turn, so this is the start of the worktree in which it was prompted."""


@dataclass
class Work:
    """The agent's work in one working tree."""

    start: Start
    phase: Phase = "settled"
    at_prompt: str = ""
    """The digest of the working tree at the last prompt, until the agent is sent back."""
    let_through: str = ""
    """The digest of the working tree with which the agent was last allowed to stop."""
    judged: list[str] = field(default_factory=list)
    """The base and the candidate of the last judging."""
    has_verdict: bool = True
    later_start: Start | None = None
    """The state at the last prompt, if `start` is older and has given no verdict."""
    sent: list[str] = field(default_factory=list)
    """The fingerprint of a finding, for each time that the agent was sent back with it."""


@dataclass
class Session:
    worktrees: dict[str, Work] = field(default_factory=dict)
    """The work by the root of its working tree."""
    home: str = ""
    """The root of the working tree in which the agent got its last prompt."""
    prompt_time: float = 0
    transcript_offset: int = 0
    """The size of the agent's transcript at the last prompt."""
    blocks: int = 0
    may_count_anew: bool = False
    """The agent has stopped or was prompted since the last block."""
    tasks: dict[str, float] = field(default_factory=dict)
    """The background tasks of the last stop, each with the time until which the hook waits for it."""
    stop_time: float = 0


def _file(common_dir: Path, session_id: str) -> Path:
    name = hashlib.sha256(ascii(session_id).encode()).hexdigest()[:32]
    return common_dir / _FOLDER / f"{name}.json"


def load(common_dir: Path, session_id: str) -> Session:
    return _read(_file(common_dir, session_id))


def others(common_dir: Path, session_id: str, since: float) -> Iterator[Session]:
    """Yield the other sessions that have had a prompt or a stop since this time."""
    for file in (common_dir / _FOLDER).glob("*.json"):
        with suppress(FileNotFoundError):
            if file != _file(common_dir, session_id) and file.stat().st_mtime >= since:
                yield _read(file)


def _read(file: Path) -> Session:
    """A file that is missing or damaged gives a new session."""
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
        stored = json.loads(file.read_bytes())
        if stored.pop("version", 1) == 1:
            stored = _from_version_1(stored)
        worktrees = {root: _work(work) for root, work in stored["worktrees"].items()}
        return Session(**stored | {"worktrees": worktrees})
    return Session()


def _from_version_1(stored: dict[str, Any]) -> dict[str, Any]:
    """That version knew one working tree, and kept its fields beside those of the session."""
    start = stored["start"]
    counts = {name: stored.pop(name) for name in ("blocks", "may_count_anew")}
    return counts | {"worktrees": {start["root"]: stored}, "home": start["root"], "prompt_time": start["time"]}


def _work(stored: dict[str, Any]) -> Work:
    starts: dict[str, Any] = {name: Start(**stored[name]) for name in ("start", "later_start") if stored.get(name)}
    return Work(**stored | starts)


def save(common_dir: Path, session_id: str, session: Session) -> None:
    file = _file(common_dir, session_id)
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not file.exists():
        for other in file.parent.iterdir():
            with suppress(FileNotFoundError):
                if other.stat().st_mtime < time.time() - _SECONDS_TO_KEEP:
                    other.unlink()
    text.replace_file(file, json.dumps({"version": VERSION, **asdict(session)}))
