"""The issue from which a task comes."""

from dietrich.model.record import Record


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
