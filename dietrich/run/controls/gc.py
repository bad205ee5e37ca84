"""Frees what is no longer needed. Work that has not landed stays until it is discarded."""

import time
from typing import NamedTuple

from dietrich.base.locks import locked
from dietrich.checkouts import slots
from dietrich.git import Repo, branches
from dietrich.git.worktree import remove
from dietrich.ledger import rounds
from dietrich.model.settings import Settings
from dietrich.project import Project


class Freed(NamedTuple):
    checkouts: int
    logs: int
    kept: list[str]
    """The runs whose work has not landed."""


def collect(repo: Repo, days: float) -> Freed:
    ledger = Project(repo, "", Settings()).ledger
    checkouts = 0
    is_any_in_use = False
    for slot in slots.all_of(repo):
        with locked(slot.lock, wait=False) as held:
            is_any_in_use |= held is None
            if held is not None and not slot.owner:
                remove(slot.folder)
                checkouts += 1
    if not is_any_in_use:
        remove(slots.sandbox_cache(repo))
        remove(slots.bytecode_folder(repo))
    cutoff = time.time() - days * 86_400
    old = []
    kept = []
    kept_rounds = []
    for run in ledger.runs():
        is_closed = run.landed or run.state == "discarded" or run.kind == "review"
        if not is_closed and run.tree != run.base:
            kept.append(run.number)
        elif is_closed and run.created + run.seconds <= cutoff and not ledger.is_locked(run.number):
            branches.delete_refs(repo, run.ref("*"), keep=[run.ref("base"), run.ref("commit")] if run.landed else [])
            old.append(run.number)
            continue
        kept_rounds += rounds.keys_of(run)
    return Freed(checkouts, ledger.forget(old, cutoff, except_keys=kept_rounds), kept)
