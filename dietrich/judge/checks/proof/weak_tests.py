"""Reports the mutants that no test noticed. Many are harmless, so only a function with no other kind costs a round."""

from collections import defaultdict
from collections.abc import Iterator

from dietrich.base import text
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.change.weight import Weight, weighed
from dietrich.judge.checks.proof.runs import ProofRuns, TriedMutant
from dietrich.model.verdict import Finding, NotChecked, Observation


def check(candidate: Candidate, runs: ProofRuns) -> Iterator[Observation]:
    mutants = runs.mutants or []
    by_function = defaultdict(list)
    for tried in mutants:
        by_function[id(tried.function)].append(tried)
    for function in runs.changed_code or []:
        own = sorted(by_function[id(function)], key=lambda tried: tried.mutant.line)
        if survivors := [tried for tried in own if tried.is_caught is False]:
            is_unchecked = function.name and len(survivors) == len(own)
            yield weighed(_finding(candidate, survivors), Weight.GOES_BACK if is_unchecked else Weight.HINT, candidate)
    if untried := sum(tried.is_caught is None for tried in mutants):
        count = f"{untried} of {text.count(len(mutants), 'mutant')}"
        yield NotChecked(f"No test judged {count}: they did not build, or their tests did not fit into the time.")


def _finding(candidate: Candidate, survivors: list[TriedMutant]) -> Finding:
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
