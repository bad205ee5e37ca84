"""The test command, and how it fares before the change."""

import re
from dataclasses import dataclass, field

from dietrich import config
from dietrich.base import paths, text
from dietrich.base.errors import Inconclusive
from dietrich.workspace import Result, Workspace, carry
from dietrich.workspace.commands import PLAIN, Found
from dietrich.workspace.survey import Survey

_NO_TESTS = re.compile(r"(?i)no tests? (files )?(found|ran)|no test files|Could not find '")
_CODE_AT_FAULT = re.compile(
    r"SyntaxError|IndentationError|NameError|cannot import name|does not provide an export|error(\[E\d+\]| TS\d+)"
    r"|could not compile|\.go:\d+:\d+: (?!no required module|missing go\.sum|.*(dial tcp|lookup))|COMPILATION ERROR"
)
_MISSING = re.compile(r"(?:No module named|Cannot find (?:module|package)) '([^']+)'")
NAME_ONE = f'Name the command with --test, or as `test = "..."` in {config.FILE}.'


@dataclass
class Baseline:
    tree: str
    command: str
    source: str
    """Where the command was found."""
    result: Result
    no_tests: bool = False
    fault: Inconclusive | None = None
    """Why the suite cannot run here, where the cause is not in the code."""
    lacking: list[str] = field(default_factory=list)
    """Ignored files without which the suite fails."""
    caveats: list[str] = field(default_factory=list)


def run_baseline(workspace: Workspace, survey: Survey, commands: list[Found] | None = None) -> Baseline:
    """Run the first command that can start."""
    given = workspace.settings.test
    commands = [Found("test", given, "your settings")] if given else commands or survey.test_commands
    if not commands:
        raise Inconclusive("No test command was found.", NAME_ONE, "no-test-command")
    tried = []
    for found in commands:
        tried.append(Baseline(survey.tree, found.command, found.source, workspace.run(survey.tree, found.command)))
        if not tried[-1].result.program_missing:
            break
    *missing, last = tried
    result = last.result
    said_so = not result.ran_tests and not result.failures and (last.source == PLAIN or _NO_TESTS.search(result.output))
    last.no_tests = result.found_no_tests or (not survey.test_files and bool(said_so))
    if result.program_missing or (missing and survey.test_files and not result.ran_tests and last.source == PLAIN):
        tried[0].fault = _cannot_start(tried[0].result)
        return tried[0]
    last.caveats = [f"`{one.command}` ({one.source}) cannot start here, so `{last.command}` ran." for one in missing]
    if not (result.clean or last.no_tests):
        _diagnose(workspace, survey, last)
    return last


def _diagnose(workspace: Workspace, survey: Survey, baseline: Baseline) -> None:
    result = baseline.result
    said = "\n".join([result.output, *(test.message for test in result.failures.values())])
    if result.timed_out:
        cause = f"`{result.command}` does not end within {workspace.settings.test_timeout:g} s, even before the change."
        baseline.fault = Inconclusive(cause, "Raise --test-timeout.", "suite-timeout", text.clip(result.output, 2000))
    elif lacking := _lacking(workspace, baseline, said):
        baseline.lacking = lacking
        baseline.fault = Inconclusive(
            f"The tests fail in a clean checkout only for lack of {text.some(lacking)}, which git ignores.",
            f"Add `carry = {lacking}` to {config.FILE}; `dietrich init` does so.",
            "missing-file",
        )
    elif result.fault and not result.code and not result.ran_tests:
        cause = f"`{result.command}` leaves no whole report, even before the change: {result.fault}."
        baseline.fault = Inconclusive(cause, "Mend what writes it.", "report-broken", text.clip(result.output, 2000))
    elif not result.ran_tests and (result.runners or _MISSING.search(said)) and not _own_fault(said, survey):
        baseline.fault = _cannot_start(result)


def _lacking(workspace: Workspace, baseline: Baseline, said: str) -> list[str]:
    """The fewest of the user's ignored files with which the tests get further."""

    def score(files: list[str]) -> tuple[bool, bool, int, int]:
        result = workspace.run(baseline.tree, baseline.command, carry=tuple(files))
        return result.clean, result.ran_tests, -len(result.failures), result.count("passed")

    needed = [file for file in carry.suspects(workspace.repo, said) if file not in workspace.settings.carry]
    if not needed or (best := score(needed))[:3] <= score([])[:3]:  # fewer skips alone explain no failure
        return []
    for file in list(needed):
        if score(fewer := [other for other in needed if other != file]) >= best:
            needed = fewer
    return needed


def _own_fault(said: str, survey: Survey) -> bool:
    """Whether the repository's code keeps the tests from starting. An agent can mend that."""
    own = {part.partition(".")[0] for path in survey.files if paths.language(path) for part in path.split("/")}
    if missing := _MISSING.findall(said):
        return all(name.startswith(".") or re.split(r"[./]", name)[0] in own for name in missing)
    return bool(_CODE_AT_FAULT.search(said))


def _cannot_start(result: Result) -> Inconclusive:
    said = next((test.message for test in result.failures.values()), "") or result.output
    lines = [line for line in said.splitlines() if re.search(r"(?i)error|not found|no module|missing|no such", line)]
    last = (lines or said.strip().splitlines() or [f"exit {result.code}"])[-1]
    why = text.one_line(re.sub(r"^/\S*/(?=python[\d.]*:)", "", last), 200).rstrip(".")  # not the path of our overlay
    return Inconclusive(
        f"The tests cannot start, even before the change: `{result.command}` says: {why}.",
        f"Install the project's packages as you would for yourself, as into a .venv or node_modules. {NAME_ONE}",
        "suite-cannot-start",
        "" if result.output.strip() == last else text.clip(result.output, 2000),
    )
