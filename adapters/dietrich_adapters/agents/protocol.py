"""What Dietrich asks of a coding agent, and what comes back."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol

Role = Literal["plan", "work", "review"]
Failure = Literal[
    "not-installed",
    "not-logged-in",
    "usage-limit",
    "overloaded",
    "denied",
    "timed-out",
    "over-budget",
    "asked",
    "crashed",
]


@dataclass(frozen=True)
class Options:
    """How the user set an agent up."""

    name: str
    model: str = ""
    command: Sequence[str] = ()
    """Replaces the adapter's own program."""
    arguments: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    pty: bool = False

    @property
    def spec(self) -> str:
        return f"{self.name}:{self.model}" if self.model else self.name


@dataclass(frozen=True)
class Abilities:
    read_only: bool = False
    """It can be kept from writing. Either way, what a planner or reviewer writes is thrown away."""
    resume: bool = False
    steer: bool = False
    cost: bool = False
    foreign: bool = False
    """With `hidden` gone, a repository cannot make it run anything. Only then may it review."""
    schema: bool = False
    """It takes the answer's schema itself. Otherwise that is put into the prompt."""


@dataclass(frozen=True)
class Presence:
    version: str | None
    """None where the program is not installed."""
    logged_in: bool | None = None
    """None where that cannot be told without calling the model."""


@dataclass(frozen=True)
class Session:
    """A conversation to resume. It carries the totals so far, because some programs report only totals."""

    id: str
    tokens: int = 0
    cost: float = 0.0


@dataclass(frozen=True)
class Call:
    """One turn. Only the role `work` may write or run commands."""

    role: Role
    prompt: str
    folder: Path
    env: Mapping[str, str]
    timeout: float
    round: int = 1
    schema: Mapping[str, Any] | None = None
    session: Session | None = None
    commands: Sequence[str] = ()
    """The shell commands that a working agent needs to run."""
    writable: Sequence[Path] = ()
    """Folders beside `folder` that those commands write to."""
    network: bool = False
    budget: float | None = None
    silence: float | None = None
    on_action: Callable[[str], None] = lambda action: None
    steering: Callable[[], Mapping[int, str]] = dict
    """What the user has said since the prompt was written, by rising ids. An adapter that can, passes it on."""
    cancel: threading.Event = field(default_factory=threading.Event)
    """Once this is set, the call must end at once. `Program` sees to that."""


@dataclass
class Reply:
    text: str = ""
    """The last thing that the agent said; with a schema, its JSON."""
    session: Session | None = None
    tokens: int = 0
    cost: float | None = None
    """In US dollars, for this turn. None where the program reports none."""
    failure: Failure | None = None
    detail: str = ""
    resets_at: float | None = None
    """When a usage limit ends, in seconds since the epoch."""
    steered: list[int] = field(default_factory=list)
    """The ids of the steering that has reached the model."""
    denied: list[str] = field(default_factory=list)
    """Edits that the program's own permissions refused."""

    def fail(self, failure: Failure, detail: str) -> None:
        """The first cause stands: what follows from it is less telling."""
        if self.failure is None:
            self.failure = failure
            self.detail = detail.strip()


class Agent(Protocol):
    install: ClassVar[str]
    """The command that installs the program."""
    login: ClassVar[str]
    """How to log in."""
    confinement: ClassVar[str]
    """What keeps the program inside its checkout."""
    abilities: ClassVar[Abilities]
    hidden: ClassVar[tuple[str, ...]]
    """Patterns for the names of files and folders that the program would obey. They are kept out of its checkout."""
    tested: ClassVar[str]
    """The version of the program that the adapter was tested with."""
    options: Options

    def __init__(self, options: Options) -> None: ...

    def installed(self) -> bool:
        """Quick: starts no program."""

    def presence(self) -> Presence: ...

    def sandbox_fault(self) -> str | None:
        """Why the program could not edit files on this machine, if so."""

    def call(self, call: Call) -> Reply: ...


def failure_of_status(status: object) -> Failure:
    """What an HTTP status from the model's service means."""
    if status in (401, 403):
        return "not-logged-in"
    if status in (402, 429):
        return "usage-limit"
    return "overloaded" if isinstance(status, int) and status >= 500 else "crashed"
