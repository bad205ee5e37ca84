"""Answers a plain `check` or pre-commit hook from a replay, before Typer, pydantic and GitPython are imported."""

import os
import threading
from contextlib import suppress

from dietrich.base.signals import exit_on_signals
from dietrich.git import Repo, targets
from dietrich.git.repo import without_gitpython
from dietrich.hook import TRIAL, pending
from dietrich.replay import HOOK, Replay, is_plain_check


def answer(words: list[str]) -> bool:
    """Print the cached green verdict and return True, or else leave the environment as it was for the command."""
    variables = dict(os.environ)  # Opening the repository removes those that git gives a hook.
    replay = None
    # The command itself will meet any fault again, and report it.
    with exit_on_signals(threading.Event()), without_gitpython(), suppress(Exception):
        if is_plain_check(words):
            replay = _of_check(words)
        elif words in (HOOK, ["hook", "run", "--strict", "pre-commit"], [*HOOK, "--strict"]):
            replay = _of_hook()
    if replay:
        replay.print()
    else:
        os.environ.update(variables)
    return bool(replay)


def _of_check(words: list[str]) -> Replay | None:
    repo = Repo.open()
    staged = "--staged" in words
    if not staged and repo.submodules_with_edits():
        return None
    return Replay.find(words, repo, targets.resolve(repo, None, staged, None, None))


def _of_hook() -> Replay | None:
    if pending.is_skipped() or os.environ.get(TRIAL):
        return None
    pending.leave_pre_commits_environment()
    repo = Repo.open()
    [(_, sides)] = pending.changes(repo, "pre-commit", "")
    return Replay.find(HOOK, repo, sides[0]) if len(sides) == 1 else None
