"""Runs the project's linters and type checkers on the candidate, and on the base only if they complain."""

from collections.abc import Callable, Iterator

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.judge.gate import linters
from dietrich.judge.gate.candidate import Candidate
from dietrich.judge.gate.linters import Linter
from dietrich.judge.gate.runs import Lint
from dietrich.model.result import Result
from dietrich.runner import tools
from dietrich.runner.runner import Workspace
from dietrich_adapters import process
from dietrich_adapters.ecosystems.registry import diagnose
from dietrich_adapters.ecosystems.reports import complaints
from dietrich_adapters.ecosystems.reports.complaints import Complaint

_CANNOT_START = "it cannot start here"
_KILLED = (130, 134, 137, 139, 143)


def run(workspace: Workspace, candidate: Candidate, is_red: Callable[[], bool]) -> Iterator[Lint]:
    survey = workspace.survey(candidate.old.tree)
    choices = list(linters.choices(survey, candidate.settings, candidate.contract, candidate.paths))
    reason = "`proof` is off" if candidate.settings.proof == "off" else ""
    if choices and not reason and is_red():
        return
    done: list[Linter] = []
    for alternatives in choices:
        if any(one.repeats(other) for one in alternatives for other in done):
            continue
        passed_over = []
        for linter in alternatives:
            why_not = reason or linter.objection or _objection_to_new(workspace, candidate, linter)
            lint = Lint(linter.line, why_not) if why_not else _compare(workspace, candidate, linter)
            if reason or not (why_not or lint.why_not == _CANNOT_START):
                done.append(linter)
                yield lint
                break
            passed_over.append(lint)
        else:
            yield passed_over[0]


def _objection_to_new(workspace: Workspace, candidate: Candidate, linter: Linter) -> str:
    """The change may have edited the script."""
    return linters.of_line(workspace.survey(candidate.new.tree), linter.line).objection


def _compare(workspace: Workspace, candidate: Candidate, linter: Linter) -> Lint:
    try:
        after = tools.run(workspace, candidate.new.tree, linter.line)
        new = [] if after.clean else complaints.read(after.output, candidate.new.paths, linter.folder)
        if (why_not := _why_useless(after, new)) or after.clean:
            return Lint(linter.line, why_not, after)
        before = tools.run(workspace, candidate.old.tree, linter.line)
    except Inconclusive as error:
        return Lint(linter.line, f"no checkout could be made. {error.cause.rstrip('.')}")
    old = complaints.read(before.output, candidate.old.paths, linter.folder)
    if why_not := _why_useless(before, old):
        return Lint(linter.line, f"on the base, {why_not}")
    return Lint(linter.line, "", after, before, new, old)


def _why_useless(result: Result, found: list[Complaint]) -> str:
    if result.timed_out:
        return "it timed out"
    if result.touched:
        return f"it rewrites {text.some(result.touched, 3)}"
    if result.code < 0 or result.code in _KILLED:
        return "it was killed"
    if len(result.output) >= process.LONGEST_OUTPUT:
        return "it prints too much"
    if result.clean or any(one.line for one in found):
        return ""
    is_missing = result.program_missing or result.lacks_network or diagnose(result.output, "missing-module")
    return _CANNOT_START if is_missing else ""
