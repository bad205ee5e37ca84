"""What is known about the purpose of a change, beside its contract."""

from dietrich.model.issue import Issue
from dietrich.model.record import Record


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
    is_correction: bool = False
    """The contract's outcome is what the user said to the earlier steps."""
    earlier_steps: list[str] = []
    later_steps: list[str] = []
