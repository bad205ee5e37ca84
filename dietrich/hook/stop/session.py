"""What the stop hook remembers about one session of an agent, in one repository."""

import hashlib
import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from dietrich.base import text
from dietrich.hook.stop.working_tree import Place

_SECONDS_TO_KEEP = 14 * 24 * 3600  # By then `git gc` may have dropped the tree that a session started from.


@dataclass
class Start:
    """The repository as it was before the agent's work."""

    head: str | None
    tree: str | None = None
    """The working tree with the user's uncommitted work, if there was any."""
    digest: str = ""
    time: int = 0
    root: str = ""
    folder: str = ""
    branch: str = ""
    ignored_settings: dict[str, str] = field(default_factory=dict)
    """The text of each settings file that git ignores, and that therefore no tree holds."""


@dataclass
class Session:
    start: Start | None = None
    phase: Literal["working", "unsettled", "settled"] = "settled"
    """`unsettled` says that the agent has stopped, and left work that is red."""
    at_prompt: str = ""
    """The digest of the working tree at the last prompt, until the agent is sent back."""
    let_through: str = ""
    """The digest of the working tree with which the agent was last allowed to stop."""
    blocks: int = 0
    may_count_anew: bool = False
    """The agent has stopped or was prompted since the last block."""


def _file(place: Place, session_id: str) -> Path:
    name = hashlib.sha256(ascii(session_id).encode()).hexdigest()[:32]
    return place.common_dir / "dietrich/stop-v1" / f"{name}.json"


def load(place: Place, session_id: str) -> Session:
    """A file that is missing or damaged gives a new session."""
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
        stored = json.loads(_file(place, session_id).read_bytes())
        return Session(**stored | {"start": Start(**stored["start"])})
    return Session()


def save(place: Place, session_id: str, session: Session) -> None:
    file = _file(place, session_id)
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not file.exists():
        for other in file.parent.iterdir():
            with suppress(FileNotFoundError):
                if other.stat().st_mtime < time.time() - _SECONDS_TO_KEEP:
                    other.unlink()
    text.replace_file(file, json.dumps(asdict(session)))
