"""Finds out whether tests fail for a reason that no change to the code could remove."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.checkouts import carry
from dietrich.checkouts.origin import Origin
from dietrich.git import Files
from dietrich.model.reserved import SETTINGS_FILE
from dietrich.model.result import Result, needs_internet
from dietrich.runner.job import Job
from dietrich.runner.runner import Runner
from dietrich_adapters import secrets
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.registry import diagnose

NAME_THE_COMMAND = f'Name the command with --test, or as `test = "..."` in {SETTINGS_FILE}.'
MOST_MISSING_IN_A_ROW = 5
_PLACEHOLDER = "withheld-by-dietrich"
_SHELL_LACKS_PROGRAM = re.compile(r"([\w.+-]+): (?:command )?not found|make(?:\[\d+\])?: ([\w.+-]+): No such file")


class OutdatedHarness(Inconclusive):
    """The tests cannot start because of the repository's own test files or test settings."""

    def __init__(self, fault: Inconclusive, files: list[str]) -> None:
        remedy = f'Bring {text.some(files, 3)} up to date. `dietrich "make the tests run again"` has an agent do that.'
        super().__init__(fault.cause, remedy, fault.rule, fault.detail)
        self.files = files


def with_generated_files(runner: Runner, job: Job, result: Result) -> tuple[Job, Result]:
    """If the tests lack files that the user's build wrote, return the job that carries those, and its result."""
    if result.clean or result.program_missing or result.timed_out:
        return job, result
    is_generated = partial(carry.is_generated, runner.origin.repo.root)
    needed = missing_files(runner, job, result, is_generated)
    if not needed and not result.ran_tests:  # Once the tests start again, they will import the package.
        suspects = carry.suspects(runner.origin.repo, "")
        needed = [glob for glob in suspects if paths.of_kind("version_stamps")(glob) and glob not in job.carry]
    if not needed:
        return job, result
    job = _carrying(job, needed)
    return job, runner.run(job)


def missing_files(runner: Runner, job: Job, result: Result, may_carry: Callable[[str], bool] = bool) -> list[str]:
    """Return globs for the fewest of the user's ignored files with which the tests get further."""
    origin = runner.origin
    suspects: list[str] = []
    for _ in range(MOST_MISSING_IN_A_ROW):  # The output names only the first file that an import lacks.
        known = [*origin.settings.carry, *job.carry, *suspects]
        new = [glob for glob in carry.suspects(origin.repo, result.all_output) if glob not in known and may_carry(glob)]
        if not new or result.clean:
            break
        suspects += new
        result = runner.run(_carrying(job, suspects))
    return _needed(runner, job, suspects)


def _carrying(job: Job, globs: list[str]) -> Job:
    return replace(job, carry=(*job.carry, *globs))


def for_missing_files(missing: list[str]) -> Inconclusive:
    cause = f"The tests fail in a clean checkout only because it lacks {text.some(missing)}, which git ignores."
    remedy = f"Add `carry = {missing}` to {SETTINGS_FILE}. If you have no such file, `dietrich init` writes it."
    return Inconclusive(cause, remedy, "missing-file")


def _needed(runner: Runner, job: Job, suspects: list[str]) -> list[str]:
    def score(files: list[str]) -> tuple[bool, bool, int, int]:
        result = runner.run(_carrying(job, files))
        return result.clean, result.ran_tests, -len(result.failures), result.count("passed")

    if not suspects or (best := score(suspects))[:3] <= score([])[:3]:  # Fewer skips alone explain no failure.
        return []
    needed = suspects
    for file in suspects:
        if score(fewer := [other for other in needed if other != file]) >= best:
            needed = fewer
    return needed


def withheld_key(runner: Runner, job: Job, result: Result) -> Inconclusive | None:
    """Try the tests with placeholders for the secrets that the user has set, and that the output or the code names."""
    withheld = [name for name in secrets.withheld() if name not in runner.origin.settings.pass_env]
    in_output = [name for name in withheld if name in result.all_output]
    files = Files(runner.origin.repo, job.tree)
    names = in_output or [name for name in withheld if any(map(paths.language, files.grep([name])))]
    if not names:
        return None
    tried = runner.run(replace(job, variables=dict.fromkeys(names, _PLACEHOLDER)))
    cured = [name for name in result.failures if name not in tried.failures]
    changed = [test for test in result.failures.values() if not tried.fails_alike(test)]
    if not (tried.clean or cured or (in_output and (changed or tried.ran_tests > result.ran_tests))):
        return None
    cause = f"The tests fail because Dietrich withholds {text.some(names)} from them."
    if any(map(secrets.FORGE_TOKEN.fullmatch, names)):
        remedy = 'A forge token never reaches the tests. Give them a stand-in, as in `test = "NAME=dummy COMMAND"`.'
    else:
        remedy = f"If the code under test may see that, add `pass-env = {names}` to {SETTINGS_FILE}."
    return Inconclusive(cause, remedy, "withheld-variable", text.clip(result.output, 2000))


def cannot_run(origin: Origin, tree: str, result: Result) -> Inconclusive | None:
    """Return why a suite that fails on the base gives no result, unless the repository's own code is at fault."""
    detail = text.clip(result.output, 2000)
    if result.timed_out:
        cause = f"`{result.command}` does not end within {origin.settings.test_timeout:g} s, even before the change."
        remedy = "Raise --test-timeout."
        if re.search(r"(?i)\bwatch|waiting for (file )?changes", result.output):
            remedy = "It seems to watch for changes. Name a command that runs the tests once, with --test."
        return Inconclusive(cause, remedy, "suite-timeout", detail)
    if result.ran_tests:
        return None
    if needs_internet(result.all_output):
        cause = f"The tests cannot start without the internet: {result.unreachable_service or 'a name was not found'}."
        return Inconclusive(
            cause, "Go online, or name a command that needs no internet with --test.", "no-internet", detail
        )
    if service := result.unreachable_service:
        cause = f"The tests cannot start, because a service does not answer: {service}."
        return Inconclusive(cause, "Start it, or have the `before-test` setting start it.", "service-down", detail)
    if result.fault and not result.code:
        cause = f"`{result.command}` leaves no complete report, even before the change: {result.fault}."
        return Inconclusive(cause, "Fix what writes the report.", "report-broken", detail)
    files = Files(origin.repo, tree)
    seems_unprepared = result.runners or diagnose(result.all_output, "missing-module")
    if not seems_unprepared or _is_code_at_fault(result.all_output, files):
        return None
    fault = cannot_start(result)
    is_environment = _lacks_something(result) or diagnose(result.all_output, "bad-setting")
    if not is_environment and (harness := _harness_files_in(result.all_output, files)):
        return OutdatedHarness(fault, harness)
    return fault


def _lacks_something(result: Result) -> bool:
    is_named = diagnose(result.all_output, "missing-module") or diagnose(result.all_output, "missing-setup")
    return bool(is_named) or result.program_missing or result.lacks_network


def _harness_files_in(output: str, files: Files) -> list[str]:
    named = files.named(*set(re.findall(r"[\w.-]+\.\w+", output)))
    named = [path for path in named if path in output] or named  # Many folders have a file of the same name.
    return [path for path in named if paths.is_test(path) or paths.of_kind("runner_configs")(path)]


def _is_code_at_fault(output: str, files: Files) -> bool:
    """Tell whether the repository's own code keeps the tests from starting. An agent can fix that."""
    own = {part.partition(".")[0] for path in files.paths if paths.language(path) for part in path.split("/")}
    if missing := diagnose(output, "missing-module"):
        return all(name.startswith(".") or re.split(r"[./]", name)[0] in own for name in missing)
    return bool(diagnose(output, "broken-code"))


def cannot_start(result: Result) -> Inconclusive:
    output = next((test.message for test in result.failures.values()), "") or result.output
    errors = [line for line in output.splitlines() if re.search(r"(?i)error|not found|no module|missing|no such", line)]
    of_shell = [line for line in errors if result.program_missing and _SHELL_LACKS_PROGRAM.search(line)]
    last = (of_shell or errors or output.strip().splitlines() or [f"exit {result.code}"])[-1]
    why = text.one_line(re.sub(r"^/\S*/bin/(?=[\w.]+: \D)", "", last), 200).rstrip(".")  # Our folder means nothing.
    return Inconclusive(
        f"The tests cannot start, even before the change: `{result.command}` says: {why}.",
        f"{_remedy_for_start(result)} {NAME_THE_COMMAND}",
        "suite-cannot-start",
        "" if result.output.strip() == last else text.clip(result.output, 2000),
    )


def _remedy_for_start(result: Result) -> str:
    if not _lacks_something(result):
        return "Fix what its output names."
    if result.program_missing and (lacking := _SHELL_LACKS_PROGRAM.search(result.output)):
        program = lacking[1] or lacking[2]
        return f"Put `{program}` on your PATH. If it comes with the project's packages, install those."
    remedy = "Install the project's packages as you would to run its tests yourself."
    if modules := diagnose(result.all_output, "missing-module"):  # The manifest may not list what a package needs.
        remedy += f" If you have done that, add the one that provides {text.some(sorted(set(modules)), 3)}."
    return remedy
