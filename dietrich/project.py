"""Where the user stands: the repository, its settings and its runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from dietrich import config
from dietrich.base.errors import UsageError
from dietrich.config.flags import Flags
from dietrich.git import Repo
from dietrich.ledger import Ledger
from dietrich.model.events import Emit
from dietrich.model.run import RunRecord
from dietrich.model.settings import Settings
from dietrich.report.progress import Progress
from dietrich.workspace import Workspace, slots
from dietrich.workspace.origin import Origin
from dietrich.workspace.survey import project_folder
from dietrich_adapters.process import HALT

if TYPE_CHECKING:
    from dietrich.workspace.baseline import Baseline


@dataclass
class Here:
    """The user's repository and settings, read once and before any agent runs."""

    repo: Repo
    folder: str
    settings: Settings
    origins: dict[str, str]

    @classmethod
    def open(cls, flags: Flags) -> Self:
        return cls._in(Repo.open(), flags)

    @classmethod
    def find(cls, flags: Flags) -> Self | None:
        return cls._in(repo, flags) if (repo := Repo.find(Path())) else None

    @classmethod
    def _in(cls, repo: Repo, flags: Flags) -> Self:
        folder = project_folder(repo)
        places = [repo.root / folder, Path.cwd()]
        return cls(repo, folder, *config.load(flags, config.on_disk(repo.root), places, folder))

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.repo.common_dir)

    @contextmanager
    def workspace(self, head: str | None, base: str, emit: Emit) -> Iterator[Workspace]:
        origin = Origin(self.repo, self.settings, self.folder, head, base, self.ledger, HALT)
        with slots.Leases(self.repo) as leases:
            yield Workspace(origin, leases, self.ledger.folder / "locks", emit)

    def baseline(self) -> "Baseline":
        """How the tests fare at HEAD."""
        from dietrich.workspace.baseline import run_baseline

        head = self.repo.head()
        tree = self.repo.tree_of(head)
        with Progress(quiet=True) as progress, self.workspace(head, tree, progress) as workspace:
            baseline = run_baseline(workspace, workspace.survey(tree))
        if baseline.fault:
            raise baseline.fault
        return baseline


def find_run(*given: str | None, reviews: bool = False) -> tuple[Repo, Ledger, RunRecord]:
    """With the checkout in which it began, if that is still there."""
    repo = Repo.open()
    ledger = Ledger(repo.common_dir)
    numbers = {number for number in given if number is not None}  # an empty one is a script's unset variable
    if len(numbers) > 1:
        raise UsageError("Two runs are named.", "Name one.")
    case = ledger.run(numbers.pop()) if numbers else ledger.latest(reviews)
    began = Repo.find(Path(case.root)) if case.root != str(repo.root) and Path(case.root).is_dir() else None
    return began if began and began.common_dir == repo.common_dir else repo, ledger, case


def anywhere(flags: Flags) -> tuple[Repo | None, Settings]:
    """For the commands that work outside a repository too."""
    here = Here.find(flags)
    return (here.repo, here.settings) if here else (None, outside(flags)[0])


def outside(flags: Flags) -> tuple[Settings, dict[str, str]]:
    return config.load(flags, lambda name: None, [Path.cwd()])


def ledger_anywhere(repo: Repo | None) -> Ledger:
    """Outside a repository, answers and dismissals are kept in the cache folder."""
    return Ledger(repo.common_dir if repo else slots.cache_folder(None) / "no-repository")
