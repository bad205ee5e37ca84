"""Records what `check` and the pre-commit hook will print when they next meet a change that is cached as green."""

import sys
from collections.abc import Callable
from contextlib import suppress

from dietrich.base.errors import DietrichError
from dietrich.git.targets import Target
from dietrich.judge import NO_CONTRACT, Policy, gate, judge
from dietrich.model.verdict import Verdict
from dietrich.project import Project
from dietrich.replay import HOOK, is_plain_check
from dietrich.replay.record import Replay, layout_of, result_digest
from dietrich.report import capture
from dietrich.report.hook_output import present_in_hook

Show = Callable[[Verdict], object]
_NOT_STORED = {"agents", "agent_command", "notify"}
"""No gate reads these settings, and they often hold secrets."""


def record_check(project: Project, target: Target, show: Show) -> None:
    """The hook's replay is recorded too, because a commit usually follows."""
    if is_plain_check(words := sys.argv[1:]):
        _record(project, target, words, [Policy()], show)
        record_hook(project, target)


def record_hook(project: Project, target: Target) -> None:
    """One replay serves the hook with and without --strict."""
    settings = project.settings
    if settings.hook.test in (None, settings.test) and not settings.hook.review:
        policies = [Policy.for_people(settings.but(strict=strict), review=False) for strict in (False, True)]
        _record(project, target, HOOK, policies, present_in_hook)


def _record(project: Project, target: Target, words: list[str], policies: list[Policy], show: Show) -> None:
    if project.settings.sandbox:  # Each command must find out whether the sandbox can start.
        return
    with suppress(DietrichError):  # The verdict stands, even if the disk is too full for its replay.
        workspace = project.workspace(target.parent, target.base)
        key_parts = gate.key_parts(workspace, target.base, target.tree, NO_CONTRACT)
        if not (result := result_digest(workspace.cache, key_parts)):
            return
        verdict, *others = (judge(project, target, policy)[0] for policy in policies)
        if verdict.status != "green" or any(other != verdict for other in others):
            return
        output = capture.output_of(lambda: show(verdict))
        replay = Replay(
            settings=project.settings.model_dump(exclude=_NOT_STORED),
            settings_stamps=dict(project.settings_stamps),
            key_parts=key_parts,
            result_digest=result,
            verdict=verdict.model_dump(),
            output=output,
            layout=layout_of(output),
        )
        replay.store(workspace.origin, words, target.tree)
