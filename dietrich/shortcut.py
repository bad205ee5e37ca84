"""Answers a plain `check` or pre-commit hook from a replay, before Typer, pydantic and GitPython are imported.

The ecosystems are imported late, so that the user's packages are walked in the meantime.
"""

import json
import os
import threading
from contextlib import suppress
from typing import TYPE_CHECKING

from dietrich import hook
from dietrich.base import prefetch
from dietrich.base.ledger_file import LedgerFile
from dietrich.base.signals import exit_on_signals
from dietrich.git import Repo
from dietrich.git.repo import without_gitpython
from dietrich.replay import HOOK, is_commit_hook, is_plain_check, key_of_package_folders

if TYPE_CHECKING:
    from dietrich.git.targets import Target
    from dietrich.replay.record import Replay


def answer(words: list[str]) -> bool:
    """Print the cached green verdict and return True, or else leave the environment as it was for the command."""
    is_hook = is_commit_hook(words) and not hook.is_skipped() and not os.environ.get(hook.TRIAL)
    if not is_hook and not is_plain_check(words):
        return False
    variables = dict(os.environ)  # Opening the repository removes those that git gives a hook.
    replay = None
    # The command itself will meet any fault again, and report it.
    with exit_on_signals(threading.Event()), without_gitpython(), suppress(Exception):
        replay = _find(HOOK if is_hook else words)
    if replay:
        replay.print()
    else:
        os.environ.update(variables)
    return bool(replay)


def _find(words: list[str]) -> "Replay | None":
    repo = Repo.open()
    ledger = LedgerFile(repo.common_dir)
    if not (package_folders := ledger.get(key_of_package_folders(repo))):
        return None
    with prefetch.signatures(json.loads(package_folders)) as signature_of:
        from dietrich.replay.record import Replay
        from dietrich.workspace import leftovers

        with leftovers.marking():
            target = _target_of_hook(repo) if words == HOOK else _target_of_check(repo, staged="--staged" in words)
            return target and Replay.find(words, repo, target, ledger, signature_of)


def _target_of_check(repo: Repo, staged: bool) -> "Target | None":
    """Edits in a submodule add to the output, and no tree shows them."""
    from dietrich.git import targets

    return targets.resolve(repo, None, staged, None, None) if staged or not repo.submodules_with_edits() else None


def _target_of_hook(repo: Repo) -> "Target | None":
    """A merge is judged against each of its sides, and has no replay."""
    from dietrich.hook import pending

    pending.leave_pre_commits_environment()
    [(_, sides)] = pending.changes(repo, "pre-commit", "")
    return sides[0] if len(sides) == 1 else None
