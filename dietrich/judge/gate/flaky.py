"""Tells a flaky test from a broken one. Only a test that also flips on the base is excused."""

from dietrich.workspace import Result, Workspace
from dietrich_adapters.runners.report import Outcome, Selection

RERUNS = 2
BASE_RERUNS = 4
MOST = 25  # so many at once are no accident


def excused(workspace: Workspace, base: str, before: Result, tree: str, after: Result) -> set[str]:
    """Of the tests that passed `before` and fail `after`."""
    changed = [test for name, test in after.failures.items() if name in before.tests and before.tests[name].ran]
    changed = [test for test in changed if not before.tests[test.id].bad]
    if not changed or len(changed) > MOST:
        return set()
    passed_again = _showing({"passed"}, changed, workspace, tree, after.command, RERUNS)
    # A test that always fails alone depends on its neighbours. It has to show both outcomes under the same conditions.
    return {
        test.id for test in _showing({"passed", "failed"}, passed_again, workspace, base, before.command, BASE_RERUNS)
    }


def fails_again(workspace: Workspace, before: Result, tree: str, after: Result) -> bool:
    """Whether a test that the change seems to have mended passed only by luck."""
    mended = [test for name in before.failures if (test := after.tests.get(name)) and test.status == "passed"]
    return len(mended) <= MOST and bool(_showing({"failed"}, mended, workspace, tree, after.command, 1))


def _showing(
    outcomes: set[str], tests: list[Outcome], workspace: Workspace, tree: str, command: str, reruns: int
) -> list[Outcome]:
    """The tests that show all these outcomes within so many reruns."""
    missing = {test.id: set(outcomes) for test in tests}
    for _ in range(reruns):
        if open_tests := [test for test in tests if missing[test.id]]:
            for name, test in workspace.run(tree, command, Selection.of(open_tests), fresh=True).tests.items():
                missing.get(name, set()).discard(test.status)
    return [test for test in tests if not missing[test.id]]
