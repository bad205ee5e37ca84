"""The interface between Dietrich and a coding agent."""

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
Access = Literal["sandboxed", "listed", "files-only", "none", "unknown"]
"""Which commands a working agent can run: any inside its sandbox, those in `Call.commands`, any but inline scripts,
or none."""


@dataclass(frozen=True)
class Options:
    """The user's settings for one agent."""

    name: str
    model: str = ""
    command: Sequence[str] = ()
    """If set, this replaces the adapter's own program."""
    arguments: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    pty: bool = False

    @property
    def spec(self) -> str:
        return f"{self.name}:{self.model}" if self.model else self.name


@dataclass(frozen=True)
class Abilities:
    read_only: bool = False
    """The agent can be kept from writing. Either way, what a planner or reviewer writes is discarded."""
    resume: bool = False
    steer: bool = False
    cost: bool = False
    foreign: bool = False
    """Once the `hidden` files are removed, a repository cannot make the agent run code. A reviewer needs this."""
    schema: bool = False
    """The agent accepts a JSON schema for its answer. Otherwise the schema is put into the prompt."""


@dataclass(frozen=True)
class Presence:
    version: str | None
    """This is None if the program is not installed."""
    logged_in: bool | None = None
    """This is None if only a call to the model could tell."""


@dataclass(frozen=True)
class Payer:
    name: str
    """It completes the sentence "The calls are billed to"."""
    is_subscription: bool = False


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
    """The shell commands that a working agent needs to run: the checks, the toolchain and everyday programs."""
    writable: Sequence[Path] = ()
    """The folders outside `folder` that those commands write to."""
    network: bool = False
    budget: float | None = None
    silence: float | None = None
    on_action: Callable[[str], None] = lambda action: None
    steering: Callable[[], Mapping[int, str]] = dict
    """Returns the user's messages since the prompt was written, by rising id. An adapter may pass them on."""
    cancel: threading.Event = field(default_factory=threading.Event)
    """Once this is set, the call must end at once. `Program` handles this for its subclasses."""
    trusted_commands: Sequence[str] = ()
    """Those of `commands` that the user lets reach beyond the checkout. They may run outside the agent's sandbox."""
    on_refusal: Callable[[str], None] = lambda refusal: None


@dataclass
class Reply:
    text: str = ""
    """The agent's last message. If the call had a schema, this is JSON."""
    session: Session | None = None
    tokens: int = 0
    cost: float | None = None
    """The cost of this turn in US dollars, or None if the program reports none."""
    failure: Failure | None = None
    detail: str = ""
    resets_at: float | None = None
    """The time at which a usage limit resets, in seconds since the epoch."""
    steered: list[int] = field(default_factory=list)
    """The ids of the steering messages that have reached the model."""
    denied: list[str] = field(default_factory=list)
    """The edits inside the checkout that the program's own permissions refused."""
    earlier_messages: list[str] = field(default_factory=list)
    """What the agent addressed to the user before its last message, such as a question."""

    def fail(self, failure: Failure, detail: str) -> None:
        """Record a failure. Only the first is kept, because later ones usually follow from it."""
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
        """Return whether the program is installed. This must be quick, so it starts no program."""

    def presence(self) -> Presence: ...

    def sandbox_fault(self) -> str | None:
        """Return the reason why the program cannot read or edit files here, or None if it can."""

    def call(self, call: Call) -> Reply: ...


def failure_of_status(status: object, message: str = "") -> Failure:
    """Classify an HTTP status from the model's service."""
    if status in (401, 403):
        return "not-logged-in"
    # For a spend limit that the user has set, Anthropic answers 400 with no code of its own.
    if status in (402, 429) or (status == 400 and "API usage limits" in message):
        return "usage-limit"
    return "overloaded" if isinstance(status, int) and status >= 500 else "crashed"
