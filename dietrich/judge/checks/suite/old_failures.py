"""Tells which failures were there before the change, and whether they hold it up."""

from dataclasses import replace
from typing import NamedTuple

from dietrich.judge.change.candidate import Candidate
from dietrich.model.result import Result, is_same_failure, needs_internet, unreachable_service, varies_alike
from dietrich.model.verdict import Finding
from dietrich.runner.job import Job
from dietrich.runner.runner import Runner

SAMPLES = 2
"""A failure whose message has changed is run so often more on the base, to see whether it changes there too."""
_AGENT_FIX = (
    "Fix its real cause, if that is a small and safe part of the task. "
    "Otherwise change nothing for it, and say why. A person then decides."
)


class Tolerance(NamedTuple):
    """Whether a failure that the base has too holds the change up."""

    is_granted: bool
    why: str
    fix: str = "Fix it in a change of its own."


def is_set_aside(candidate: Candidate, name: str) -> bool:
    return name in candidate.contract.unrelated_failures and not candidate.settings.forbids_setting_aside


def tolerance(candidate: Candidate, names: list[str]) -> Tolerance:
    """Each name is a test's id or a command."""
    if all(is_set_aside(candidate, name) for name in names):
        return Tolerance(True, "The base fails in the same way, and that was set aside.")
    if candidate.settings.allow_known_failures:
        return Tolerance(True, "The base fails in the same way, and --allow-known-failures tolerates that.")
    why = "The base fails in the same way, but by default everything must pass."
    return Tolerance(False, why, "Fix that too, or tolerate it with --allow-known-failures.")


def as_old(finding: Finding, names: list[str], tolerance: Tolerance, message: str = "") -> Finding:
    """Report a failure as one that the base has too. Its `message` may show that the cause lies outside the code."""
    finding = finding.but(rule="known-failure", why=tolerance.why, fix=tolerance.fix, old_failures=names)
    if tolerance.is_granted:
        return finding.but(status=None, severity="minor", detail="", messages="")
    if needs_internet(message):
        fix = "Go online, or tolerate it with --allow-known-failures."
        finding = finding.but(
            rule="no-internet", why="The base fails in the same way, so the change is not the cause.", fix=fix
        )
    elif service := unreachable_service(message):
        why = f"The base fails in the same way, so the change is not the cause: {service}."
        fix = "Start the service, or have the `before-test` setting start it."
        finding = finding.but(rule="service-down", why=why, fix=fix)
    return finding.but(status="needs-you", agent_fix=_AGENT_FIX)


def with_varying_messages(runner: Runner, on_base: Job, before: Result, after: Result) -> tuple[Result, frozenset[str]]:
    """Return the base's result with the candidate's messages, where these hold the time or a random value.

    The tests that have such messages are returned too.
    """
    if not after.failures:
        output = after.output if _output_varies(runner, on_base, before, after) else before.output
        return replace(before, output=output), frozenset()
    changed = [test for test in after.failures.values() if test.id in before.failures and not before.fails_alike(test)]
    samples = {test.id: [before.failures[test.id].message] for test in changed}
    varying = {}
    for _ in range(SAMPLES):
        if undecided := [test for test in changed if test.id not in varying]:
            again = runner.run(on_base.narrowed_to(undecided), fresh=True).failures
            for test in undecided:
                samples[test.id] += [again[test.id].message] if test.id in again else []
                if varies_alike(test.message, samples[test.id]):
                    varying[test.id] = test
    return replace(before, tests=before.tests | varying), frozenset(varying)


def _output_varies(runner: Runner, on_base: Job, before: Result, after: Result) -> bool:
    is_comparable = after.code and after.code == before.code and not (after.timed_out or before.failures)
    if not is_comparable or is_same_failure(before.output, after.output):
        return False
    samples = [before.output]
    for _ in range(SAMPLES):
        samples.append(runner.run(on_base, fresh=True).output)
        if varies_alike(after.output, samples):
            return True
    return False
