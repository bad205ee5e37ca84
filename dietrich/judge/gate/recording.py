"""Has the suite's run on the candidate record lines, and makes sure that this does not change its result."""

import re
from contextlib import AbstractContextManager
from functools import partial

from dietrich.git.listing import SYMLINK
from dietrich.judge.gate.candidate import Candidate
from dietrich.model.result import Result
from dietrich.runner.runner import Workspace
from dietrich_adapters.ecosystems.reports.results import Outcome, Selection

_ABOUT_TIME = re.compile(r"(?i)timed? ?out|deadline|elapsed|duration|too slow|seconds|perf_counter|monotonic")


def changed_lines(candidate: Candidate) -> dict[str, list[int]]:
    changes = [] if candidate.settings.proof == "off" else candidate.source_changes
    files = [one for one in changes if one.new and one.new.mode != SYMLINK]
    return {one.path: [line.new for line in one.lines("+") if line.new] for one in files}


def of_changed_lines(workspace: Workspace, candidate: Candidate) -> AbstractContextManager[None]:
    return workspace.recording(candidate.new.tree, changed_lines(candidate))


def undisturbed(workspace: Workspace, candidate: Candidate, before: Result, result: Result) -> Result:
    """Return the result, or that of a run without recording if the recording may be why a test did not pass."""
    if not result.has_recorder or result.cached:
        return result
    run = partial(workspace.run, candidate.new.tree, result.command, fresh=True)
    if result.timed_out or result.fault or (result.code and not result.failures and not result.found_no_tests):
        return run() if before.clean or before.code != result.code else result
    suspects = [test for test in result.tests.values() if _is_suspect(test, before)]
    if not suspects or _repeats(suspects, run(Selection.of(suspects))) or _repeats(suspects, plain := run()):
        return result
    if all(_ABOUT_TIME.search(f"{test.id} {test.message}") for test in suspects):
        return plain
    # A test that fails only now and then is not to get a second chance in this way.
    with of_changed_lines(workspace, candidate):
        return plain if _repeats(suspects, run()) else result


def _is_suspect(test: Outcome, before: Result) -> bool:
    if test.status == "skipped":  # A test may skip itself when it is traced.
        return test.id in before.tests and before.tests[test.id].status != "skipped"
    return test.bad and not before.fails_alike(test)


def _repeats(tests: list[Outcome], result: Result) -> bool:
    return all(test.id in result.tests and result.tests[test.id].status == test.status for test in tests)
