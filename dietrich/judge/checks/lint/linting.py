"""Runs the project's linters and type checkers on the candidate, and on the base only if they complain."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.lint import linters
from dietrich.judge.checks.lint.linters import Linter
from dietrich.model.contract import Contract
from dietrich.model.result import Result
from dietrich.runner.job import Job
from dietrich.runner.runner import Runner
from dietrich.suites.base import Base
from dietrich_adapters import process
from dietrich_adapters.ecosystems.registry import diagnose
from dietrich_adapters.ecosystems.reports import complaints
from dietrich_adapters.ecosystems.reports.complaints import Complaint

_CANNOT_START = "it cannot start here"


@dataclass(frozen=True)
class Lint:
    """The runs of one linter or type checker."""

    command: str
    why_not: str = ""
    """Why it says nothing about the change."""
    after: Result | None = None
    before: Result | None = None
    """The run on the base, which is made only if it fails on the candidate."""
    new: list[Complaint] = field(default_factory=list)
    """All complaints about the candidate."""
    old: list[Complaint] = field(default_factory=list)


def run(candidate: Candidate, base: Base, carry: tuple[str, ...]) -> Iterator[Lint]:
    done: list[Linter] = []
    for alternatives in linters.choices(base.survey, candidate.settings, candidate.contract, candidate.paths):
        if any(linter.repeats(other) for linter in alternatives for other in done):
            continue
        if candidate.settings.proof == "off":
            done.append(alternatives[0])
            yield Lint(alternatives[0].line, "`proof` is off")
            continue
        passed_over = []
        for linter in alternatives:
            # The change may have edited the script.
            objection = linter.objection or linters.of_line(candidate.survey, linter.line).objection
            lint = Lint(linter.line, objection) if objection else _compare(candidate, base.runner, linter, carry)
            if not objection and lint.why_not != _CANNOT_START:
                done.append(linter)
                yield lint
                break
            passed_over.append(lint)
        else:
            yield passed_over[0]


def expected_jobs(candidate: Candidate, base: Base, carry: tuple[str, ...]) -> Iterator[Job]:
    """Yield the jobs that `run` begins with, if each linter can start."""
    for linter in linters.first_choices(base.survey, candidate.settings, candidate.contract, candidate.paths):
        if not linters.of_line(candidate.survey, linter.line).objection:
            yield _job(candidate, linter, carry)


def _job(candidate: Candidate, linter: Linter, carry: tuple[str, ...]) -> Job:
    return Job(candidate.new.tree, linter.folder, linter.line, carry=carry, is_tool=True)


def failing_on(base: Base) -> list[Result]:
    """Run the named checks and the linters on the base, and return those that complain."""
    runner = base.runner
    settings = base.origin.settings
    jobs = [runner.job(base.tree, line, base.generated) for line in settings.checks.values()]
    for linter in linters.first_choices(base.survey, settings, Contract()):
        jobs.append(replace(runner.job(base.tree, linter.line, base.generated), is_tool=True))
    return [result for result in runner.run_all(jobs) if not result.clean and not _why_useless(result, [])]


def _compare(candidate: Candidate, runner: Runner, linter: Linter, carry: tuple[str, ...]) -> Lint:
    job = _job(candidate, linter, carry)
    try:
        after = runner.run(job)
        new = [] if after.clean else complaints.read(after.output, candidate.new.paths, linter.folder)
        if (why_not := _why_useless(after, new)) or after.clean:
            return Lint(linter.line, why_not, after)
        before = runner.run(job.on(candidate.old.tree))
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
    if result.was_killed:
        return "it was killed"
    if len(result.output) >= process.LONGEST_OUTPUT:
        return "it prints too much"
    if result.clean or any(complaint.line for complaint in found):
        return ""
    is_missing = result.program_missing or result.lacks_network or diagnose(result.output, "missing-module")
    return _CANNOT_START if is_missing else ""
