"""What is known about the purpose of a change beside its contract, such as the issue that it comes from."""

from typing import Literal

from dietrich.model.following import Following
from dietrich.model.record import Record
from dietrich.model.verdict import Message

RunsTests = Literal["never", "if-confined", "always"]
"""When the tests that a reviewer writes are run."""


class Issue(Record):
    """Anybody may have written this text. So it is kept apart from the task, whose labels make the contract."""

    number: int
    url: str
    title: str
    text: str
    """The description and the comments, shortened to fit into a prompt."""
    is_pull: bool = False
    """It is the pull request on which the run was ordered."""
    is_left_over: bool = False
    """The run does only something that another run's plan left for later, so it does not close the issue."""

    @property
    def name(self) -> str:
        return f"{'Pull request' if self.is_pull else 'Issue'} {self.number}"


class Intent(Record):
    task: str = ""
    """What the user says that the change is for, where it has no contract."""
    issue: Issue | None = None
    pull_request: str = ""
    """The title and the description of the pull request. Anybody may have written them."""
    commit_messages: list[str] = []
    """They are given only where the repository lacks the commits, as a shallow clone does."""
    account: str = ""
    """What the coding agent says that it did, assumed and left. It is a claim, and never evidence."""
    draft: Message | None = None
    """The commit message that a run has so far."""
    is_correction: bool = False
    """The contract's outcome is what the user said to the earlier steps."""
    follows: Following | None = None
    earlier_steps: list[str] = []
    later_steps: list[str] = []
