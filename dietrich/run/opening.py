"""Opens a case, once it is certain that a run could end in a commit."""

import time

from dietrich.agents import choose
from dietrich.base.errors import UsageError
from dietrich.git import Repo, trees
from dietrich.ledger import Ledger
from dietrich.model.run import REFS, RunRecord
from dietrich.model.settings import Settings
from dietrich.voice import soul
from dietrich.workspace import slots

LONGEST_TASK = 100_000


def new_case(repo: Repo, task: str, settings: Settings, folder: str) -> RunRecord:
    """Not yet in the ledger."""
    if not task.strip():
        raise UsageError("The task is empty.", 'Say what you want, as in `dietrich "fix the failing test"`.')
    if len(task) > LONGEST_TASK:
        raise UsageError(
            f"The task is longer than {LONGEST_TASK:,} characters.", "Commit the material, and point to it."
        )
    if not (head := repo.head()):
        raise UsageError("This repository has no commit yet.", "Make one: `git add -A && git commit -m Start`.")
    if operation := repo.operation():
        raise UsageError(f"A `git {operation}` is in progress.", f"Finish it, or run `git {operation} --abort`.")
    base = trees.snapshot(repo) if settings.include_dirty else repo.tree_of(head)
    return RunRecord(
        task=task.strip(),
        settings=settings,
        root=str(repo.root),
        folder=folder,
        branch=repo.branch(),
        parent=head,
        base=base,
        tree=base,
        last_round=settings.max_rounds,
    )


def start_from_the_tip(repo: Repo, case: RunRecord) -> None:
    """A run that has not begun builds on what has landed since it was filed."""
    if tip := repo.resolve(f"refs/heads/{case.branch}" if case.branch else "HEAD"):
        case.parent = tip
        case.base = case.tree = repo.tree_of(tip)


def check_prospects(repo: Repo, settings: Settings) -> None:
    """What would stop the run only at its end."""
    if (slot := slots.Slot(repo.root.parent)).owner and slot.provided_paths.exists():
        raise UsageError("This is an agent's checkout in another run.", "Do the work yourself, as your brief says.")
    choose.check_names(settings)
    soul.find(settings, repo.root)
    repo.identity()
    if settings.pr:
        from dietrich.run.publish import destination

        destination(repo, settings)


def file_case(repo: Repo, ledger: Ledger, case: RunRecord) -> None:
    """Give it a number that no ref has either: the ledger may be a new one."""
    year = time.localtime().tm_year
    refs = repo.git("for-each-ref", "--format=%(refname)", f"{REFS}/{year}-*/base", f"refs/heads/dietrich/{year}-*")
    serials = [ref.partition(f"/{year}-")[2].partition("/")[0] for ref in refs.text.split()]
    ledger.add(case, max((int(serial) for serial in serials if serial.isdigit()), default=0))
    repo.keep(case.ref("base"), case.base, case.parent, f"The base of {case.number}")
