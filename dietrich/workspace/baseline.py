"""Chooses the test command, runs it before the change, and finds the cause if it cannot run there."""

import re
from dataclasses import dataclass, field, replace

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.model.reserved import SETTINGS_FILE
from dietrich.model.result import Result
from dietrich.workspace import Workspace, carry
from dietrich.workspace.survey import Survey
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.protocol import Command
from dietrich_adapters.ecosystems.registry import diagnose

_NAME_ONE = f'Name the command with --test, or as `test = "..."` in {SETTINGS_FILE}.'


@dataclass(frozen=True)
class Baseline:
    command: Command
    result: Result
    no_tests: bool = False
    fault: Inconclusive | None = None
    """Why the suite cannot run here, if the cause is not in the code."""
    missing_files: list[str] = field(default_factory=list)
    """The user's ignored files without which the suite fails."""
    caveats: list[str] = field(default_factory=list)


def run_baseline(workspace: Workspace, survey: Survey, commands: list[Command] | None = None) -> Baseline:
    """Run the test command of the settings, or else the first of the survey's that can start."""
    given = workspace.settings.test
    commands = [Command("test", given, "your settings")] if given else commands or survey.test_commands
    if not commands:
        raise Inconclusive("No test command was found.", _NAME_ONE, "no-test-command")
    tried = []
    for command in commands:
        result = workspace.run(survey.tree.tree, command.line)
        tried.append(Baseline(command, result))
        if not result.program_missing:
            break
    *unavailable, last = tried
    # If the project's own runner is missing, the language's default one may start and still find none of the tests.
    missed_the_tests = unavailable and survey.test_files and command.is_default and not result.ran_tests
    if result.program_missing or missed_the_tests:
        return replace(tried[0], fault=_cannot_start(tried[0].result))
    caveats = [
        f"`{one.command.line}` ({one.command.source}) cannot start here, so `{command.line}` ran."
        for one in unavailable
    ]
    last = replace(last, caveats=caveats, no_tests=_has_no_tests(survey, last))
    return last if result.clean or last.no_tests else _with_cause(workspace, survey, last)


def _has_no_tests(survey: Survey, baseline: Baseline) -> bool:
    result = baseline.result
    if result.ran_tests or result.failures or survey.test_files:
        return result.found_no_tests
    return result.found_no_tests or baseline.command.is_default or bool(diagnose(result.output, "no-tests"))


def _with_cause(workspace: Workspace, survey: Survey, baseline: Baseline) -> Baseline:
    """Add the fault, if the suite fails for a reason that no change to the code could remove."""
    result = baseline.result
    output = "\n".join([result.output, *(test.message for test in result.failures.values())])
    detail = text.clip(result.output, 2000)
    if result.timed_out:
        cause = f"`{result.command}` does not end within {workspace.settings.test_timeout:g} s, even before the change."
        return replace(baseline, fault=Inconclusive(cause, "Raise --test-timeout.", "suite-timeout", detail))
    if missing := _missing_files(workspace, survey.tree.tree, result.command, output):
        cause = f"The tests fail in a clean checkout only because it lacks {text.some(missing)}, which git ignores."
        remedy = f"Add `carry = {missing}` to {SETTINGS_FILE}; `dietrich init` does so."
        return replace(baseline, missing_files=missing, fault=Inconclusive(cause, remedy, "missing-file"))
    if result.ran_tests:
        return baseline
    if result.fault and not result.code:
        cause = f"`{result.command}` leaves no complete report, even before the change: {result.fault}."
        return replace(baseline, fault=Inconclusive(cause, "Fix what writes the report.", "report-broken", detail))
    if (result.runners or diagnose(output, "missing-module")) and not _is_code_at_fault(output, survey):
        return replace(baseline, fault=_cannot_start(result))
    return baseline


def _missing_files(workspace: Workspace, tree: str, command: str, output: str) -> list[str]:
    """Find the fewest of the user's ignored files with which the tests get further."""

    def score(files: list[str]) -> tuple[bool, bool, int, int]:
        result = workspace.run(tree, command, carry=tuple(files))
        return result.clean, result.ran_tests, -len(result.failures), result.count("passed")

    needed = [file for file in carry.suspects(workspace.repo, output) if file not in workspace.settings.carry]
    if not needed or (best := score(needed))[:3] <= score([])[:3]:  # Fewer skips alone explain no failure.
        return []
    for file in list(needed):
        if score(fewer := [other for other in needed if other != file]) >= best:
            needed = fewer
    return needed


def _is_code_at_fault(output: str, survey: Survey) -> bool:
    """Tell whether the repository's own code keeps the tests from starting. An agent can fix that."""
    own = {part.partition(".")[0] for path in survey.files if paths.language(path) for part in path.split("/")}
    if missing := diagnose(output, "missing-module"):
        return all(name.startswith(".") or re.split(r"[./]", name)[0] in own for name in missing)
    return bool(diagnose(output, "broken-code"))


def _cannot_start(result: Result) -> Inconclusive:
    output = next((test.message for test in result.failures.values()), "") or result.output
    errors = [line for line in output.splitlines() if re.search(r"(?i)error|not found|no module|missing|no such", line)]
    last = (errors or output.strip().splitlines() or [f"exit {result.code}"])[-1]
    why = text.one_line(re.sub(r"^/\S*/bin/(?=[\w.]+: \D)", "", last), 200).rstrip(".")  # Our folder means nothing.
    return Inconclusive(
        f"The tests cannot start, even before the change: `{result.command}` says: {why}.",
        f"Install the project's packages as you would to run its tests yourself. {_NAME_ONE}",
        "suite-cannot-start",
        "" if result.output.strip() == last else text.clip(result.output, 2000),
    )
