"""What the bot asks of a forge."""

from dataclasses import dataclass
from typing import ClassVar, Literal, Protocol

State = Literal["success", "failure", "pending"]


class ForgeError(Exception):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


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
    longest_body: ClassVar[int]
    head_ref: ClassVar[str]
    """With `{}` for the number."""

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
