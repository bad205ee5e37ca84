"""The interface between Dietrich and a forge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Protocol

State = Literal["success", "failure", "pending"]
OWN_MARKER = "<!-- dietrich:"
"""Every comment of Dietrich's begins with this."""


class ForgeError(Exception):
    def __init__(self, message: str, status: int = 0, is_temporary: bool = False) -> None:
        super().__init__(message)
        self.status = status
        self.is_temporary = is_temporary


FORGE_ERRORS = (ForgeError, LookupError, TypeError, ValueError)
"""The forge refused a call, or its answer was not what its API promises."""


@dataclass(frozen=True)
class Job:
    """The running CI job, as the forge's environment variables describe it."""

    api: str | None = None
    repository: str | None = None
    number: int | None = None
    head: str | None = None
    base: str | None = None
    first_job_head: str | None = None
    """For a job that another job has triggered, the commit that the first one ran on."""
    is_in_queue: bool = False
    """The job tests an entry of a merge queue, from `base` to `head`."""
    base_branch: str | None = None
    """For a job in a branch's pipeline, which names no base: the default branch."""
    is_the_status: bool = False
    """The job's own result is the commit's status, and a second status would disturb the pipeline."""
    queued_number: int = 0
    """The pull request that the entry of the merge queue holds."""


@dataclass(frozen=True)
class Pull:
    number: int
    """It is 0 for commits that have no pull request of their own, as in a merge queue."""
    head: str
    base: str
    """A commit of the target branch."""


@dataclass(frozen=True)
class Comment:
    id: int
    author: str
    body: str
    thread: str = ""
    resolved: bool = False


@dataclass(frozen=True)
class Ticket:
    """An issue. GitHub and Gitea also answer with one for the number of a pull request."""

    number: int
    url: str
    title: str
    body: str
    is_open: bool
    is_pull: bool = False


@dataclass(frozen=True)
class Proposal:
    """A pull request as its author sees it."""

    number: int
    url: str
    state: Literal["open", "merged", "closed"]
    branch: str
    base: str
    body: str
    is_from_fork: bool = False
    """Its commits are on no branch of this repository, so anybody may have written them."""
    title: str = ""
    author: str = ""
    author_id: int = 0


@dataclass(frozen=True)
class Check:
    """A CI job or a commit status."""

    name: str
    state: State
    description: str = ""
    job: str = ""
    """The forge's `log` finds the job by this."""


@dataclass(frozen=True)
class Obstacles:
    """What keeps the forge from merging a pull request, beside a conflict and its checks."""

    is_behind: bool = False
    """The base branch takes only pull requests that have its latest commit."""
    other: str = ""
    """It completes the sentence "It cannot be merged yet, because"."""


@dataclass(frozen=True)
class Post:
    """A comment with all that decides whether it may count for an order. The times are seconds since 1970."""

    id: int
    author: str
    body: str
    created: float
    updated: float
    is_by_bot: bool = False
    place: str = ""
    """The file and the line, if it is at one."""
    thread: str = ""
    """The forge's `reply` finds its thread by this. The text of a review is in none."""
    author_id: int = 0
    is_review: bool = False
    """It is a review's own text, whose id may equal a comment's."""

    @property
    def key(self) -> str:
        return f"{'review' if self.is_review else 'comment'}-{self.id}"


@dataclass(frozen=True)
class Trigger:
    """What a job says of the order that has started it."""

    number: int
    is_pull: bool
    post: Post
    job_url: str = ""
    title_and_body: tuple[str, str] | None = None
    """Those of the issue or pull request at the time of the order, if the job has them."""
    deadline: float | None = None
    """When the work must stop, if the forge ends a job that runs out of time without a chance to answer."""


def seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def url_of(proposal: Proposal | None) -> str:
    if not proposal:
        raise ForgeError("the forge does not list the new pull request")
    return proposal.url


def has_body(comments: list[Comment], body: str) -> bool:
    return any(comment.body.strip() == body.strip() for comment in comments)


@dataclass(frozen=True)
class Inline:
    """A comment on one line. An added line has only `new`, and a removed line has only `old`."""

    body: str
    path: str
    old_path: str
    old: int | None
    new: int | None
    start: int | None = None
    """The first line, if the comment covers several new lines."""


class Forge(Protocol):
    host: str
    """Its best-known public host."""
    ci_variables: tuple[str, ...]
    """One of these is set in every job of its CI."""
    token_variables: tuple[str, ...]
    repository_pattern: str
    shows_annotations: bool
    """Its CI shows GitHub's workflow commands at their lines."""
    refuses_dry_pushes: bool
    """`git push --dry-run` fails for a user who may not push."""
    longest_body: int
    head_ref: str
    """The ref of a pull request's head, with `{}` for its number."""

    def __init__(self, api: str, repository: str, token: str | None) -> None: ...

    @staticmethod
    def job(env: Mapping[str, str]) -> Job: ...

    @staticmethod
    def usual_api(scheme: str, host: str) -> str: ...

    def suggestion(self, lines: int) -> str:
        """Return the language tag of a code block that replaces this many lines, ending at the comment's line."""

    def me(self, marked: Sequence[Comment] = ()) -> str:
        """Return the token's user name. `marked` has the comments with the bot's marker, whoever wrote them."""

    def pull(self, number: int) -> Pull: ...

    def merge_base(self, pull: Pull) -> str: ...

    def title_and_body(self, pull: Pull) -> tuple[str, str]: ...

    def commit_messages(self, pull: Pull) -> list[str]:
        """Return the messages of its commits, oldest first and without merges."""

    def comments(self, pull: Pull) -> list[Comment]: ...

    def comment(self, pull: Pull, body: str, instead_of: Comment | None) -> None: ...

    def inline_comments(self, pull: Pull) -> list[Comment]: ...

    def comment_inline(self, pull: Pull, comments: list[Inline]) -> None:
        """Post as many of the comments as the forge accepts. The caller checks which ones arrived."""

    def resolve(self, pull: Pull, comment: Comment, body: str) -> None:
        """Replace the text of an inline comment, and resolve its thread if the forge allows that."""

    def set_status(self, pull: Pull, state: State, description: str) -> None: ...

    def issue(self, number: int) -> Ticket: ...

    def issue_comments(self, number: int) -> list[Comment]:
        """Return what people wrote for all readers of the issue, oldest first."""

    def default_branch(self) -> str: ...

    def proposal(self, number: int) -> Proposal: ...

    def open_proposal_from(self, branch: str, fork: str | None) -> Proposal | None:
        """`fork` is the repository that has the branch, if that is another than this one."""

    def open_pull(self, head: str, fork: str | None, base: str, title: str, body: str) -> str:
        """Open a pull request and return its URL, which ends with its number."""

    def open_proposals(self) -> list[Proposal]: ...

    def pulls_that_close(self, issue: int) -> list[str]:
        """Return the URLs of the open pull requests whose merge would close this issue."""

    def refuses_pushes(self) -> bool:
        """Tell whether the token's user is known to have no right to push here."""

    def describe(self, number: int, body: str) -> None:
        """Replace the description of a pull request."""

    def trigger(self, env: Mapping[str, str]) -> Trigger | None:
        """Return None if no new comment has started the job. Raise a ValueError if its variables are wrong."""

    def order(self, trigger: Trigger) -> Post:
        """Return the order as the forge has it now."""

    def may_write(self, post: Post, number: int) -> bool:
        """Tell whether the author of a post on this number may push. Raise a ForgeError if that cannot be found out."""

    def acknowledge(self, trigger: Trigger) -> None: ...

    def text_when_ordered(self, trigger: Trigger) -> tuple[str, str] | None:
        """Return the title and the description as they were then, or None if that is no longer known."""

    def conversation(self, number: int, is_pull: bool) -> list[Post]:
        """Return the comments for all readers that are at no line, oldest first."""

    def review_posts(self, number: int) -> list[Post]:
        """Return the texts of a pull request's reviews, but for approvals, and the comments in unresolved threads."""

    def answer(self, trigger: Trigger, body: str, instead_of: Post | None) -> None: ...

    def reply(self, pull: Pull, thread: str, body: str) -> None: ...

    def checks(self, commit: str, number: int | None = None) -> list[Check]:
        """Return the latest result of each check that counts. `number` is that of the pull request with this head."""

    def log(self, check: Check) -> str:
        """Return the end of its log, which is empty if the forge has none."""

    def obstacles(self, number: int) -> Obstacles: ...
