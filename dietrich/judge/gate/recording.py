"""Has the suite's run on the candidate record lines, and makes sure that this does not change its result."""

import re
from contextlib import AbstractContextManager

from dietrich.git.listing import SYMLINK
from dietrich.judge.gate.candidate import Candidate
from dietrich.model.result import Result
from dietrich.workspace import Workspace
from dietrich_adapters.ecosystems.results import Outcome, Selection

_ABOUT_TIME = re.compile(r"(?i)timed? ?out|deadline|elapsed|duration|too slow|seconds|perf_counter|monotonic")


def of_changed_lines(workspace: Workspace, candidate: Candidate) -> AbstractContextManager[None]:
    changes = [] if candidate.settings.proof == "off" else candidate.source_changes
    files = [one for one in changes if one.new and one.new.mode != SYMLINK]
    changed = {one.path: [line.new for line in one.lines("+") if line.new] for one in files}
    return workspace.recording(candidate.new.tree, changed)


def undisturbed(workspace: Workspace, candidate: Candidate, before: Result, result: Result) -> Result:
    """Return the result, or that of a run without recording if the recording may be why a test did not pass."""
    if result.has_recorder and not result.cached and _may_be_disturbed(workspace, candidate, before, result):
        return workspace.run(candidate.new.tree, result.command, fresh=True)
    return result


def _may_be_disturbed(workspace: Workspace, candidate: Candidate, before: Result, result: Result) -> bool:
    if result.timed_out or result.fault or (result.code and not result.failures and not result.found_no_tests):
        return before.clean or before.code != result.code
    if not (suspects := [test for test in result.tests.values() if _is_suspect(test, before)]):
        return False
    tree = candidate.new.tree
    if _repeats(suspects, workspace.run(tree, result.command, Selection.of(suspects), fresh=True)):
        return False
    if all(_ABOUT_TIME.search(f"{test.id} {test.message}") for test in suspects):
        return True
    # A test that fails only now and then is not to get a second chance in this way.
    with of_changed_lines(workspace, candidate):
        return _repeats(suspects, workspace.run(tree, result.command, fresh=True))


def _is_suspect(test: Outcome, before: Result) -> bool:
    if test.status == "skipped":  # A test may skip itself when it is traced.
        return test.id in before.tests and before.tests[test.id].status != "skipped"
    return test.bad and not before.fails_alike(test)


def _repeats(tests: list[Outcome], result: Result) -> bool:
    return all(test.id in result.tests and result.tests[test.id].status == test.status for test in tests)
