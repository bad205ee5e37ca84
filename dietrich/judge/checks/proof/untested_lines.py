"""Reports the changed lines that no test runs. Only a whole function that no test enters costs a round."""

from collections.abc import Iterator

from dietrich.base import text
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.change.changed_code import ChangedFunction
from dietrich.judge.change.weight import Weight, weighed
from dietrich.judge.checks.proof.runs import ProofRuns
from dietrich.model.verdict import Finding, NotChecked, Observation

MOST_FINDINGS = 15
MOST_LINES_SHOWN = 8


def check(candidate: Candidate, runs: ProofRuns) -> Iterator[Observation]:
    changed = runs.changed_code or []
    unrecorded = [function for function in changed if {part.was_run for part in function.changed} == {None}]
    if unknown := list(dict.fromkeys(function.path for function in unrecorded)):
        yield NotChecked(f"There is no record of which lines the tests run in {text.some(unknown)}.")
    functions = [function for function in changed if function.name]
    none_is_entered = all(function.is_entered is False for function in functions)
    gaps = [(_weight(function, none_is_entered), function) for function in changed if function.untested]
    gaps.sort(key=lambda gap: -gap[0])
    for weight, function in gaps[:MOST_FINDINGS]:
        yield weighed(_finding(candidate, function), weight, candidate)
    if rest := [function.label for _, function in gaps[MOST_FINDINGS:]]:
        yield NotChecked(f"Changed lines that no test runs are also in {text.some(rest, 10)}.")


def _weight(function: ChangedFunction, none_is_entered: bool) -> Weight:
    if not function.name or function.is_entered:
        return Weight.GAP
    if none_is_entered:
        return Weight.HOLDS
    return Weight.GOES_BACK if function.is_new else Weight.GAP


def _finding(candidate: Candidate, function: ChangedFunction) -> Finding:
    missed = function.untested
    lines = candidate.new.text(function.path).split("\n")
    if function.name and not function.is_entered:
        what = f"No test enters {function.label}."
    else:
        what = f"No test runs {text.count(len(missed), 'changed line')} of {function.label}."
    return Finding(
        rule="untested-lines",
        path=function.path,
        line=missed[0],
        what=what,
        why="The tests would pass whatever this code does.",
        fix="Add a test that runs it and checks its result.",
        detail="\n".join(f"{number}: {text.one_line(lines[number - 1], 160)}" for number in missed[:MOST_LINES_SHOWN]),
    )
