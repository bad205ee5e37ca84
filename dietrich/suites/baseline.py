"""Chooses the command for one suite by trying those that were found, and keeps its result before the change."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from dietrich.base.errors import Inconclusive
from dietrich.git import Entry, Files, trees
from dietrich.model.result import Result, unreachable_service
from dietrich.runner.job import Job
from dietrich.runner.runner import Runner
from dietrich.suites import causes, steps
from dietrich.suites.subprojects import Subproject
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.protocol import Command
from dietrich_adapters.ecosystems.registry import diagnose
from dietrich_adapters.ecosystems.reports.results import Outcome

MOST_FURTHER_TRIALS = 3
SHARE_THAT_MUST_STAY = 0.9
"""A command that passes replaces one that fails only if it runs about as many tests."""
_WATCHES = re.compile(r"\s(--watch(All)?|watch)(?![\w=-])")


@dataclass(frozen=True, eq=False)
class Baseline:
    command: Command
    job: Job
    """It carries the files of the user's build that the tests have turned out to need."""
    result: Result
    subproject: Subproject | None = None
    """The command of the settings has none, and neither has the one that is offered for a repository's first tests."""
    no_tests: bool = False
    fault: Inconclusive | None = None
    """Why the suite cannot run here, if the cause is not in the code."""
    missing_files: list[str] = field(default_factory=list)
    """The user's ignored files without which the suite fails."""
    caveats: list[str] = field(default_factory=list)

    @property
    def folder(self) -> str:
        return self.subproject.folder if self.subproject else ""

    @property
    def fails_before_any_test(self) -> bool:
        return not (self.no_tests or self.result.clean or self.result.ran_tests)

    @property
    def needs_repair(self) -> bool:
        """The tests cannot start because their own set-up is out of date, which an agent can repair."""
        return isinstance(self.fault, causes.OutdatedHarness)

    @property
    def reason(self) -> str:
        """Say why this command was chosen."""
        if self.command.is_default:
            evidence = f"it is {self.command.source}"
        else:
            evidence = f"it is the test command in {self.command.source}"
        return f"{evidence}, and its trial ran tests" if self.result.ran_tests else evidence


def run_baseline(runner: Runner, tree: str, commands: list[Command], part: Subproject | None = None) -> Baseline:
    """Take the first command that runs tests, unless it fails and a later one passes them."""
    tried: list[Baseline] = []
    trials = _trials(runner, tree, commands, part, tried)
    chosen = next(filter(_is_suite, trials), None)
    if chosen and not chosen.result.timed_out and _is_doubtful(chosen):
        first = chosen
        further = islice(trials, MOST_FURTHER_TRIALS)
        chosen = next((trial for trial in further if _is_better(trial.result, first.result)), first)
    started = [trial for trial in tried if not trial.result.program_missing]
    if not chosen and (not started or _missed_the_tests(tried, started[0])):
        return replace(tried[0], fault=causes.cannot_start(tried[0].result))
    chosen = chosen or started[0]
    passed_over = [trial for trial in tried[: tried.index(chosen)] if not trial.command.is_default or trial in started]
    chosen = replace(chosen, caveats=[_caveat(trial, chosen) for trial in passed_over], no_tests=_has_no_tests(chosen))
    return chosen if chosen.result.clean or chosen.no_tests else with_cause(runner, chosen)


def _trials(
    runner: Runner, tree: str, commands: list[Command], part: Subproject | None, tried: list[Baseline]
) -> Iterator[Baseline]:
    for command in commands:
        if not command.is_fallback or all(map(_leaves_room_for_fallback, tried)):
            job = runner.job(tree, command.line)
            if (first := next(filter(_is_suite, tried), None)) and not _may_be_better(runner, job, first):
                continue
            result = runner.run(job)
            if not any(other.line.endswith(f" && {command.line}") for other in commands):  # Building is better.
                job, result = causes.with_generated_files(runner, job, result)
            trial = Baseline(command, job, result, part)
            if any(not other.result.program_missing for other in tried) and _passes_without_testing(runner, trial):
                continue
            tried.append(trial)
            yield trial


def _passes_without_testing(runner: Runner, trial: Baseline) -> bool:
    """A command that names no test may replace one that fails only if it notices when the test files are broken."""
    if not trial.result.clean or trial.result.runners:
        return False
    repo = runner.origin.repo
    tests = [path for path in repo.files(trial.job.tree).below(trial.folder) if paths.is_test(path)]
    if not (tests := list(filter(paths.language, tests))):
        return False
    broken = Entry("100755", repo.store(b") this is valid in no language\n"))
    tree = trees.edit(repo, trial.job.tree, dict.fromkeys(tests, broken))
    job = trial.job.on(tree, "with broken test files, to see whether it runs them")
    return runner.run(replace(job, may_fail=True)).clean


def _leaves_room_for_fallback(trial: Baseline) -> bool:
    """A guessed runner that fails may belong to another installation, such as a pytest outside the environment."""
    is_guess = trial.command.is_default and trial.command.is_fallback
    return trial.result.program_missing or (is_guess and not trial.result.clean)


def _is_suite(trial: Baseline) -> bool:
    """A command with an unknown runner can only show that it passes. One that hangs would make the next hang too."""
    result = trial.result
    if trial.command.is_default and trial.command.is_fallback:  # It may fail on every test that is not meant for it.
        return result.count("passed") > 0
    return result.ran_tests or result.timed_out or (result.clean and not result.runners)


def _is_doubtful(trial: Baseline) -> bool:
    return not trial.result.clean or (trial.command.is_default and trial.command.is_fallback)


def _may_be_better(runner: Runner, job: Job, first: Baseline) -> bool:
    """Find out cheaply whether another command could pass the tests that the first one fails."""
    if not (failed := _must_pass(first.result)):
        return True
    files = Files(runner.origin.repo, job.tree)
    own, other = ([step.text for step in steps.of(files, each.folder, each.command)] for each in (first.job, job))
    if any(_WATCHES.search(step) for step in other):
        return False
    if other[-len(own) :] == own:  # It is the same command, perhaps after a build.
        build, _, _ = job.command.rpartition(" && ")
        if other == own or (build and not runner.run(replace(job, command=build, is_tool=True)).has_written):
            return False
        failures = first.result.failures  # A build that cures only some of them is still better.
        return bool(failures.keys() - runner.run(job.narrowed_to(list(failures.values()))).failures.keys())
    if not first.result.can_select:
        return True
    passed = {test.id for test in runner.run(job.narrowed_to(failed)).passed}
    return all(test.id in passed for test in failed)


def _must_pass(result: Result) -> list[Outcome]:
    """A command that merely leaves out a failing test is not better, unless that test needs a service."""
    return [test for test in result.failures.values() if test.ran and not unreachable_service(test.message)]


def _is_better(other: Result, result: Result) -> bool:
    failed = [test.id for test in _must_pass(result)]
    passed = {name for name, test in other.tests.items() if test.status == "passed"}
    has_enough = len(passed) > result.count("passed") * (1 if result.clean else SHARE_THAT_MUST_STAY)
    if other.command.endswith(f" && {result.command}") and len(passed) > result.count("passed"):
        # After the build some tests may fail: one that could not be loaded before, or a flaky one.
        return all(test.id in other.tests for test in result.passed)
    return other.clean and has_enough and passed.issuperset(failed)


def _missed_the_tests(tried: list[Baseline], started: Baseline) -> bool:
    """If the project's own runner is missing, the language's default one may start and still pass none of the tests."""
    has_test_files = bool(started.subproject and started.subproject.tests)
    is_stand_in = started is not tried[0] and started.command.is_default
    return has_test_files and is_stand_in and not (tried[0].command.is_default and started.result.ran_tests)


def _caveat(passed_over: Baseline, chosen: Baseline) -> str:
    result = passed_over.result
    if result.program_missing:
        fault = "cannot start here"
    else:
        fault = "runs fewer tests" if result.clean or result.found_no_tests else "fails before the change"
    return f"`{result.command}` ({passed_over.command.source}) {fault}, so `{chosen.command.line}` ran."


def _has_no_tests(baseline: Baseline) -> bool:
    result = baseline.result
    if result.ran_tests or result.failures or (baseline.subproject and baseline.subproject.tests):
        return result.found_no_tests
    return result.found_no_tests or baseline.command.is_default or bool(diagnose(result.output, "no-tests"))


def with_cause(runner: Runner, baseline: Baseline) -> Baseline:
    """Add the fault, if the suite fails for a reason that no change to the code could remove."""
    result = baseline.result
    if not result.timed_out:
        if missing := causes.missing_files(runner, baseline.job, result):
            return replace(baseline, missing_files=missing, fault=causes.for_missing_files(missing))
        if fault := causes.withheld_key(runner, baseline.job, result):
            return replace(baseline, fault=fault)
    fault = causes.cannot_run(runner.origin, baseline.job.tree, result)
    confinement = runner.origin.confinement  # By default, a trial outside it has shown that it is not the cause.
    if fault and confinement and confinement.settings.sandbox and (advice := confinement.advice(result.all_output)):
        fault = Inconclusive(
            fault.cause, f"The sandbox may be the cause. {advice} Otherwise: {fault.remedy}", fault.rule, fault.detail
        )
    return replace(baseline, fault=fault)
