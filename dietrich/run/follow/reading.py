"""Reads what a pull request has now: its commits, its checks, its remarks, and what Dietrich has answered."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from dietrich.base import text
from dietrich.git import history, targets
from dietrich.model.following import answered_in
from dietrich.project import Project
from dietrich_adapters.forges.protocol import OWN_MARKER, Check, Forge, ForgeError, Obstacles, Post, Proposal

OWN_JOB = "dietrich-follow"
"""A job that a review starts is listed among the checks of the pull request's head."""
_MARKER = re.compile(rf"{OWN_MARKER}reply v1 (?P<result>\w+) (?P<keys>[\w -]+) -->")


def marker(result: str, keys: list[str]) -> str:
    return f"{OWN_MARKER}reply v1 {result} {' '.join(keys)} -->"


@dataclass(frozen=True)
class Reading:
    """Each part is asked for once, when it is first needed."""

    project: Project
    forge: Forge
    pull: Proposal
    remote: str
    head: str
    """It comes from git, because a forge's API learns of a push only after a while."""
    base_tip: str
    _may_write: dict[str, bool] = field(default_factory=dict, init=False)

    @cached_property
    def merge_base(self) -> str:
        return targets.merge_base(self.project.repo, self.base_tip, self.head)

    @cached_property
    def pushed(self) -> dict[str, str]:
        """The commit that answers each key."""
        commits = history.commits(self.project.repo, self.head, [self.base_tip])
        return answered_in({commit.id: commit.lines for commit in commits})

    @cached_property
    def checks(self) -> list[Check]:
        return [check for check in self.forge.checks(self.head, self.pull.number) if OWN_JOB not in check.name]

    @cached_property
    def failed_checks(self) -> list[Check]:
        return [check for check in self.checks if check.state == "failure"]

    @cached_property
    def on_the_base(self) -> dict[str, str]:
        """For each failed check that is not the change's fault, its state at the tip of the base branch."""
        if not self.failed_checks:
            return {}
        at_tip = self.forge.checks(self.base_tip)
        at_start = at_tip if self.merge_base == self.base_tip else self.forge.checks(self.merge_base)
        old = {check.name for check in (*at_tip, *at_start) if check.state == "failure"}
        states = {check.name: check.state for check in at_tip}
        return {check.name: states.get(check.name, "pending") for check in self.failed_checks if check.name in old}

    @cached_property
    def obstacles(self) -> Obstacles:
        return self.forge.obstacles(self.pull.number)

    @cached_property
    def review_posts(self) -> list[Post]:
        return sorted(self.forge.review_posts(self.pull.number), key=lambda post: (post.created, post.id))

    @cached_property
    def replies(self) -> set[tuple[str, str]]:
        """Each key that has a reply, with the result that this reports. Anybody can paste a marker."""
        found = set()
        for post in (*self.review_posts, *self.forge.conversation(self.pull.number, is_pull=True)):
            if (marked := _MARKER.match(post.body)) and (self._is_a_follower(post) or self.counts(post)):
                found |= {(key, marked["result"]) for key in marked["keys"].split()}
        return found

    def _is_a_follower(self, post: Post) -> bool:
        return post.author == self.pull.author or post.is_by_bot

    def counts(self, post: Post) -> bool:
        """Tell whether its author may write to the repository, or owns the token."""
        if post.author not in self._may_write:
            is_own = post.author.lower() == (self.project.settings.bot_login or self._me).lower()
            self._may_write[post.author] = bool(post.author) and (is_own or self._asked_of_the_forge(post))
        return self._may_write[post.author]

    @cached_property
    def _me(self) -> str:
        return self.forge.me()

    def _asked_of_the_forge(self, post: Post) -> bool:
        try:
            return self.forge.may_write(post, self.pull.number)
        except ForgeError as error:
            if error.is_temporary or error.status == 401:
                raise
            name = text.one_line(post.author)
            self.project.emit("note", f"The forge does not tell whether {name} may write here, so that is left to you.")
            return False
