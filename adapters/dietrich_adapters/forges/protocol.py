"""What the bot asks of a forge."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

State = Literal["success", "failure", "pending"]


class ForgeError(Exception):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


FORGE_ERRORS = (ForgeError, LookupError, TypeError, ValueError)
"""The forge refused a call, or its answer was not what its API promises."""


@dataclass(frozen=True)
class Job:
    """What a forge's CI says about the job that is running."""

    api: str | None = None
    repository: str | None = None
    number: int | None = None
    head: str | None = None
    base: str | None = None
    first_job_head: str | None = None
    """For a job that another job has triggered, the commit that the first one ran on."""


@dataclass(frozen=True)
class Pull:
    number: int
    head: str
    base: str
    """A commit of the branch that it is to go into."""


@dataclass(frozen=True)
class Comment:
    id: int
    author: str
    body: str
    thread: str = ""
    resolved: bool = False


@dataclass(frozen=True)
class Inline:
    """A comment for a line: an added one has only `new`, a removed one only `old`."""

    body: str
    path: str
    old_path: str
    old: int | None
    new: int | None
    start: int | None = None
    """The first of several new lines."""


class Forge(Protocol):
    host: str
    """Its best-known public host."""
    ci_variables: tuple[str, ...]
    """One of these is set in every job of its CI."""
    token_variables: tuple[str, ...]
    repository_pattern: str
    shows_annotations: bool
    """Its CI shows GitHub's workflow commands at their lines."""
    longest_body: int
    head_ref: str
    """With `{}` for the number."""

    def __init__(self, api: str, repository: str, token: str | None) -> None: ...

    @staticmethod
    def job(env: Mapping[str, str]) -> Job: ...

    @staticmethod
    def usual_api(scheme: str, host: str) -> str: ...

    def suggestion(self, lines: int) -> str:
        """The language of a block that replaces so many lines, up to the comment's."""

    def me(self) -> str: ...

    def pull(self, number: int) -> Pull: ...

    def merge_base(self, pull: Pull) -> str: ...

    def comments(self, pull: Pull) -> list[Comment]: ...

    def comment(self, pull: Pull, body: str, instead_of: Comment | None) -> None: ...

    def inline_comments(self, pull: Pull) -> list[Comment]: ...

    def comment_inline(self, pull: Pull, comments: list[Inline]) -> None:
        """Posts what it can. The caller looks at what has arrived."""

    def resolve(self, pull: Pull, comment: Comment, body: str) -> None:
        """Give an inline comment its last text, and close its thread if the forge allows that."""

    def set_status(self, pull: Pull, state: State, description: str) -> None: ...

    def open_pull(self, head: str, base: str | None, title: str, body: str) -> str:
        """Gives its address. With no base, it is for the default branch."""
