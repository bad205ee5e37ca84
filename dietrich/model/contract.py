"""What a change must achieve, and within which limits."""

import re
from typing import Literal

from dietrich.model.record import Record

ChangeKind = Literal["tests", "ci", "lock-files", "modes", "line-endings"]


class Contract(Record):
    """Five text fields for the agent, and the parts of them that Dietrich can enforce."""

    outcome: str = ""
    verification: list[str] = []
    constraints: list[str] = []
    boundaries: list[str] = []
    stop_when: list[str] = []
    test_changes: list[str] = []
    """Old tests whose expectations are meant to change. The reviewer must agree to each."""
    may_change: list[ChangeKind] = []
    """What the task itself asks to change, as the planner reads it."""
    unrelated_failures: list[str] = []
    """The tests and commands that fail on the base, and that the task is not about. They may go on failing."""
    subgoals: list[str] = []
    """Further criteria, which the reviewer must find met."""
    steering: list[str] = []
    """The instructions that the user gave during the run."""

    commands: list[str] = []
    """The part of the verification that Dietrich runs."""
    planners_commands: list[str] = []
    """Those of them that the user did not ask for. What they complain of on the base does not count."""
    paths: list[str] = []
    """If there are any globs here, every changed path must match one."""
    paths_are_a_guess: bool = False
    """The planner chose `paths`, not the user. So a change outside them is for the user to decide, and is not red."""
    off_limits: list[str] = []
    """Globs that no changed path may match."""

    consented: list[str] = []
    """Globs that the user has seen in the plan and agreed to, or has added with --allow."""
    has_foreign_task: bool = False
    """The task holds text that the user did not write, so it gives no consent."""
    called_by_agent: bool = False
    """The task and the steering came over MCP, so neither gives consent."""

    is_planned: bool = False
    """A planner has seen the base's failures, so those that it did not set aside belong to the task."""
    proposed: list[str] = []
    """Commands from the planner that the repository does not name. They run only if the user agrees to each."""

    task: str = ""
    """The task in the user's own words."""
    subject: str = ""
    """The commit's subject line."""
    commit_type: str = ""
    """The change's type in Conventional Commits, as the planner sees it."""
    ticket: str = ""
    """The ticket that the task names, as the planner reads it."""
    language: str = ""
    """The code of the task's language, as the planner reads it."""
    why: str = ""
    """The reason for the change, for the commit's body."""
    notes: list[str] = []
    """What the planner learnt, for the coding agent."""
    warnings: list[str] = []
    """What the planner wants the user to know before the work begins."""
    remark: str = ""
    """The planner's remark to the user. Only this is in Dietrich's voice, and no agent sees it."""
    later: list[str] = []
    """What the planner left for other runs."""
    tests_first: bool = False
    """The base has no tests, so this change only adds tests that pin the current behaviour."""
    repairs_tests: bool = False
    """The base's tests cannot start, and this change makes them run again."""
    published: list[str] = []
    """In a merge of the base branch, the paths that hold only what the pull request had before."""
    caveats: list[str] = []
    """Warnings from the drafting of this contract, which the verdict must show."""

    def names(self, path: str) -> bool:
        """Whether the request has the file's name."""
        return mentions_file("\n".join([self.task, self.outcome, *self.steering, *self.subgoals]), path)

    def user_names(self, path: str) -> bool:
        """Whether the user's own words have the file's name."""
        task = "" if self.has_foreign_task else self.task
        words = [] if self.called_by_agent else [task, *self.steering]
        return mentions_file("\n".join([*words, *self.subgoals]), path)

    def asks_to_change(self, tests: list[str], file: str = "") -> bool:
        """Whether the task itself asks for a change to these tests. Naming their `file` counts too."""
        declared = "\n".join(self.test_changes)
        are_declared = "tests" in self.may_change or all(mentions_test(declared, test) for test in tests)
        return are_declared or (bool(file) and self.names(file))

    def targets(self, test: str) -> bool:
        """Whether the work is meant to make this test pass."""
        return mentions_test(" ".join([self.task, self.outcome, *self.verification]), test)


def short_name(test: str) -> str:
    """Return a test's id without its file, its class and its parameters."""
    return re.split(r"::| > |\.(?=test)", re.sub(r"\[.*\]$", "", test))[-1]


def function_name(test: str) -> str:
    """Return the name of the function that defines a test, without any subtest."""
    return short_name(test).partition("/")[0].rpartition(".")[2]


def defined_in(source: str, tests: list[str]) -> list[str]:
    """Return the tests whose function is named in these lines."""
    return [test for test in tests if re.search(rf"(?<!\w){re.escape(function_name(test))}(?!\w)", source)]


def mentions_file(words: str, path: str) -> bool:
    name = path.rpartition("/")[2]
    return name in words and bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-])", words))


def mentions_test(words: str, test: str) -> bool:
    """Whether the text contains the test's id, or its short name if that is not an ordinary word."""
    names = [test]
    if re.search(r"[_ /]|[a-z][A-Z]", short_name(test)):
        names.append(short_name(test))
    return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", words) for name in names)
