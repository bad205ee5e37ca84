"""Tells a flaky test from a broken one. Only a test that both passes and fails on the base is excused."""

from dataclasses import replace

from dietrich.model.result import Result
from dietrich.runner.runner import Workspace
from dietrich_adapters.ecosystems.reports.results import Outcome, Selection

RERUNS = 2
BASE_RERUNS = 4
MOST_TESTS = 25
"""If more tests than this change their outcome at once, that is no accident."""


def excused(workspace: Workspace, base: str, before: Result, tree: str, after: Result) -> set[str]:
    """Return the flaky ones among the tests that passed `before` and fail `after`."""
    passed_before = {name for name, test in before.tests.items() if test.status == "passed"}
    broken = [test for name, test in after.failures.items() if name in passed_before]
    if len(broken) > MOST_TESTS:
        return set()
    passed_again = _showing({"passed"}, broken, workspace, tree, after.command, RERUNS)
    # A test that always fails alone depends on other tests. It has to show both outcomes under the same conditions.
    unsteady = _showing({"passed", "failed"}, passed_again, workspace, base, before.command, BASE_RERUNS)
    return {test.id for test in unsteady}


def to_the_end(workspace: Workspace, before: Result, tree: str, after: Result) -> Result:
    """Return a result that covers the whole command. The flaky failures may have kept its later steps from running."""
    flaky = after.failures.keys()
    reached_all_tests = before.tests.keys() <= after.tests.keys()
    for _ in range(RERUNS):
        if (
            reached_all_tests
            and workspace.run(tree, after.command, Selection.of(after.failures.values()), fresh=True).clean
        ):
            return replace(after, code=0)
        whole = workspace.run(tree, after.command, fresh=True)
        if not whole.failures or whole.failures.keys() - flaky:
            return whole
    return after


def passed_by_luck(workspace: Workspace, before: Result, tree: str, after: Result) -> bool:
    """Tell whether a test that the change seems to have fixed fails when it is run once more."""
    fixed = [test for name in before.failures if (test := after.tests.get(name)) and test.status == "passed"]
    return len(fixed) <= MOST_TESTS and bool(_showing({"failed"}, fixed, workspace, tree, after.command, 1))


def _showing(
    outcomes: set[str], tests: list[Outcome], workspace: Workspace, tree: str, command: str, reruns: int
) -> list[Outcome]:
    """Return the tests that show all these outcomes within so many reruns."""
    unseen = {test.id: set(outcomes) for test in tests}
    for _ in range(reruns):
        if undecided := [test for test in tests if unseen[test.id]]:
            for name, test in workspace.run(tree, command, Selection.of(undecided), fresh=True).tests.items():
                unseen.get(name, set()).discard(test.status)
    return [test for test in tests if not unseen[test.id]]
