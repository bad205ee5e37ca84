"""What a change must achieve, and within which limits."""

import re

from dietrich.model.record import Record


class Contract(Record):
    """Five fields of text for the agent, and what of them code can enforce."""

    outcome: str = ""
    verification: list[str] = []
    constraints: list[str] = []
    boundaries: list[str] = []
    stop_when: list[str] = []
    test_changes: list[str] = []
    """Old tests that are meant to stop holding. They may if the reviewer agrees."""
    subgoals: list[str] = []
    """Further criteria, which the reviewer must find met."""
    steering: list[str] = []
    """What the user has said during the run."""

    commands: list[str] = []
    """The part of the verification that Dietrich runs."""
    paths: list[str] = []
    """Globs. Where there are any, every changed path must match one."""
    off_limits: list[str] = []
    """Globs that no changed path may match."""

    proposed: list[str] = []
    """Commands that a planner made up. They run only if the user agrees to each."""

    task: str = ""
    """In the user's own words."""
    subject: str = ""
    """For the commit."""
    remark: str = ""
    """The planner's word for the user. Only this is in Dietrich's voice, and no agent sees it."""
    later: list[str] = []
    """What the planner left for other runs."""
    tests_first: bool = False
    """The base has no tests, so this change is to pin today's behaviour."""
    caveats: list[str] = []
    """What the verdict must say about how this contract came about."""

    def targets(self, test: str) -> bool:
        """Whether the work is meant to make this test pass."""
        return mentions_test(" ".join([self.task, self.outcome, *self.verification]), test)


def short_name(test: str) -> str:
    """Return a test's id without its file, its class and its parameters."""
    return re.split(r"::| > |\.(?=test)", re.sub(r"\[.*\]$", "", test))[-1]


def function_name(test: str) -> str:
    """Return the name of the function that defines a test, without any subtest."""
    return short_name(test).partition("/")[0].rpartition(".")[2]


def mentions_test(words: str, test: str) -> bool:
    """Whether the words hold a test's id, or its own name where that is no ordinary word."""
    own = short_name(test)
    distinct = re.search(r"[_ /]|[a-z][A-Z]", own)
    return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", words) for name in [test, *([own] if distinct else [])])
