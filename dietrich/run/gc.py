"""Frees what is no longer needed. Work that has not landed stays until it is discarded."""

import time
from typing import NamedTuple

from dietrich.base.locks import locked
from dietrich.git import Repo, branches
from dietrich.git.worktree import remove
from dietrich.ledger import Ledger
from dietrich.workspace import slots


class Freed(NamedTuple):
    checkouts: int
    logs: int
    kept: list[str]


def collect(repo: Repo, ledger: Ledger, days: float) -> Freed:
    checkouts = 0
    for slot in slots.all_of(repo):
        with locked(slot.lock, wait=False) as held:
            if held is not None and not slot.owner:
                remove(slot.folder)
                checkouts += 1
    before = time.time() - days * 86_400
    old = []
    kept = []
    for case in ledger.runs():
        if not (case.landed or case.state == "discarded" or case.kind == "review"):
            kept += [case.number] if case.tree != case.base else []
        elif case.created + case.seconds <= before and not ledger.is_attended(case.number):
            branches.drop(repo, case.ref("*"), keep=[case.ref("base"), case.ref("commit")] if case.landed else [])
            old.append(case.number)
    return Freed(checkouts, ledger.forget(old, before), kept)
