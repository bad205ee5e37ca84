"""Reports the changed lines that no test runs, and the mutants that no test notices."""

from collections import defaultdict
from collections.abc import Iterator

from dietrich.base import text
from dietrich.judge.change.candidate import Candidate, Weight, weighed
from dietrich.judge.change.changed_code import ChangedFunction
from dietrich.judge.checks.proof.mutation import MOST_MUTANTS
from dietrich.judge.checks.proof.runs import ProofRuns, TriedMutant
from dietrich.model.verdict import Finding, NotChecked, Observation

MOST_FINDINGS = 15
MOST_LINES_SHOWN = 8


def untested_lines(candidate: Candidate, runs: ProofRuns) -> Iterator[Observation]:
    """Only a whole function that no test enters costs a round."""
    changed = runs.changed_code or []
    unrecorded = [function for function in changed if {part.was_run for part in function.changed} == {None}]
    if unknown := list(dict.fromkeys(function.path for function in unrecorded)):
        yield NotChecked(f"There is no record of which lines the tests run in {text.some(unknown)}.")
    functions = [function for function in changed if function.name]
    none_is_entered = all(function.is_entered is False for function in functions)
    gaps = [(_weight(function, none_is_entered), function) for function in changed if function.untested]
    gaps.sort(key=lambda gap: -gap[0])
    for weight, function in gaps[:MOST_FINDINGS]:
        yield weighed(_about_lines(candidate, function), weight, candidate)
    if rest := [function.label for _, function in gaps[MOST_FINDINGS:]]:
        yield NotChecked(f"Changed lines that no test runs are also in {text.some(rest, 10)}.")


def _weight(function: ChangedFunction, none_is_entered: bool) -> Weight:
    if not function.name or function.is_entered:
        return Weight.GAP
    if none_is_entered:
        return Weight.HOLDS
    return Weight.GOES_BACK if function.is_new else Weight.GAP


def _about_lines(candidate: Candidate, function: ChangedFunction) -> Finding:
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


def weak_tests(candidate: Candidate, runs: ProofRuns) -> Iterator[Observation]:
    """Many mutants are harmless, so only a function in which all survive costs a round."""
    mutants = runs.mutants or []
    by_function = defaultdict(list)
    for tried in mutants:
        by_function[id(tried.function)].append(tried)
    for function in runs.changed_code or []:
        own = sorted(by_function[id(function)], key=lambda tried: tried.mutant.line)
        if survivors := [tried for tried in own if tried.is_caught is False]:
            is_unchecked = function.name and len(survivors) == len(own)
            yield weighed(
                _about_mutants(candidate, survivors), Weight.GOES_BACK if is_unchecked else Weight.HINT, candidate
            )
    if len({id(tried.function) for tried in mutants}) > MOST_MUTANTS:
        yield NotChecked(f"At most {MOST_MUTANTS} mutants are tried, so some of the changed functions got none.")
    elif untried := sum(tried.is_caught is None for tried in mutants):
        count = f"{untried} of {text.count(len(mutants), 'mutant')}"
        yield NotChecked(f"No test judged {count}: they did not build, or their tests need more time or access.")


def _about_mutants(candidate: Candidate, survivors: list[TriedMutant]) -> Finding:
    function, first, _ = survivors[0]
    content = candidate.new.contents([function.path])[function.path]
    shown = []
    for _, mutant, _ in survivors:
        for label, version in (("as written", content), ("as mutated", mutant.applied_to(content))):
            line = version.split(b"\n")[mutant.line - 1].decode(errors="replace")
            shown.append(f"{mutant.line} {label}: {text.one_line(line, 160)}")
    more = f", or {text.count(len(survivors) - 1, 'further mistake')}" if survivors[1:] else ""
    return Finding(
        rule="weak-test",
        path=function.path,
        line=first.line,
        what=f"No test notices `{first.new}` in place of `{first.old}`{more}, in {function.label}.",
        why="The tests would pass on wrong code too.",
        fix="Have a test check the exact result. If the edit changes nothing that matters, leave it.",
        detail="\n".join(shown),
    )
