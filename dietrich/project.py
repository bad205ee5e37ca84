"""Opens the user's repository with its settings, its ledger and the checkouts of one command."""

import threading
from collections.abc import Container, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from dietrich import config
from dietrich.base.errors import UsageError
from dietrich.base.signals import exit_on_signals
from dietrich.checkouts import secret_files, slots
from dietrich.checkouts.origin import Origin
from dietrich.git import Files, Repo
from dietrich.ledger import Ledger
from dietrich.model.events import Ask, Emit, ignore, nobody_answers
from dietrich.model.reserved import SETTINGS_FILE
from dietrich.model.run import RunRecord
from dietrich.model.settings import Settings
from dietrich.runner.cache import Cache
from dietrich_adapters.ecosystems import paths

if TYPE_CHECKING:  # A command that runs no test starts sooner without these.
    from dietrich.checkouts.pool import Pool
    from dietrich.suites.base import Base


@dataclass(frozen=True)
class Project:
    """All that a command works with. Use it in a `with` block, which handles signals and frees checkouts."""

    repo: Repo
    folder: str
    """The project's folder in the repository."""
    settings: Settings
    """They are read once, before any agent runs."""
    emit: Emit = ignore
    cancel: threading.Event = field(default_factory=threading.Event)
    """Setting this stops all that was started for the project."""
    given: Mapping[str, str] = field(default_factory=dict)
    """The settings that came from a flag or a variable, each with its source."""
    is_foreign: bool = False
    """The user has not written the code that is judged, so by default it is confined."""
    ask: Ask = nobody_answers
    _caches: dict[tuple[str | None, str, bool], Cache] = field(default_factory=dict, init=False)
    _bases: "dict[Cache, Base]" = field(default_factory=dict, init=False)
    _held: ExitStack = field(default_factory=ExitStack, init=False)

    def __post_init__(self) -> None:
        secret_files.hide_values(self.repo, self.folder, self.settings.carry, self._latest_base_tree)

    def __enter__(self) -> Self:
        self._held.enter_context(exit_on_signals(self.cancel))
        return self

    def __exit__(self, *error: Any) -> None:
        self._held.__exit__(*error)

    def _latest_base_tree(self) -> str:
        return next((tree for _, tree, _ in reversed(self._caches)), None) or self.repo.tree_of(self.repo.head())

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.repo.common_dir)

    @cached_property
    def pool(self) -> "Pool":
        from dietrich.checkouts.pool import Pool

        return self._held.enter_context(closing(Pool()))

    def cache(self, head: str | None, tree: str, is_foreign: bool = False) -> Cache:
        """Return the stored results for changes to this tree. `head` is the commit that its checkouts show."""
        is_foreign = is_foreign or self.is_foreign
        key = head, tree, is_foreign
        if key not in self._caches:
            origin = Origin(
                self.repo, self.settings, self.folder, head, tree, self.ledger, self.cancel, is_foreign, self.ask
            )
            self._caches[key] = Cache(origin)
        return self._caches[key]

    def base(self, head: str | None, tree: str, is_foreign: bool = False) -> "Base":
        """Return what is known about the tree before a change."""
        from dietrich.runner.runner import Runner
        from dietrich.suites.base import Base
        from dietrich.suites.survey import Survey

        cache = self.cache(head, tree, is_foreign)
        if cache not in self._bases:
            runner = Runner(cache, self.pool, self.ledger.lock_folder, self.emit)
            self._bases[cache] = Base(runner, Survey(Files(self.repo, tree), self.folder))
        return self._bases[cache]


def open_project(
    flags: Mapping[str, Any], emit: Emit = ignore, repo: Repo | None = None, is_foreign: bool = False
) -> Project:
    """Open the repository that the user is in."""
    repo = repo or Repo.open()
    settings, origins = load_settings(repo, flags)
    given = config.not_from_files(origins)
    is_foreign = is_foreign or config.is_called_by_agent()
    return Project(repo, project_folder(repo), settings, emit, given=given, is_foreign=is_foreign)


def load_settings(repo: Repo | None, flags: Mapping[str, Any]) -> tuple[Settings, dict[str, str]]:
    """Return the settings and the source of each. It works outside a repository too."""
    if not repo:
        return config.load(flags, lambda name: None, [Path.cwd()])
    folder = project_folder(repo)
    return config.load(flags, config.in_repository(repo), [repo.root / folder, Path.cwd()], folder)


def anywhere(flags: Mapping[str, Any]) -> tuple[Repo | None, Settings]:
    """Return the repository, if the user is in one, and the settings."""
    repo = Repo.find(Path())
    return repo, load_settings(repo, flags)[0]


def ledger_anywhere(repo: Repo | None) -> Ledger:
    """Outside a repository, a reviewer's answers and the dismissed findings are kept in the cache folder."""
    return Ledger(repo.common_dir if repo else slots.cache_folder(None) / "no-repository")


def find_run(*given: str | None, reviews: bool = False) -> tuple[Project, RunRecord]:
    """Find the run that the user named, or else the latest. The project is the checkout in which the run began."""
    repo = Repo.open()
    ledger = Ledger(repo.common_dir)
    numbers = {number for number in given if number is not None}  # An empty one is a script's unset variable.
    if len(numbers) > 1:
        raise UsageError("Two runs are named.", "Name one.")
    record = ledger.run(numbers.pop()) if numbers else ledger.latest(reviews)
    if record.root != str(repo.root) and Path(record.root).is_dir():
        began_in = Repo.find(Path(record.root))
        repo = began_in if began_in and began_in.common_dir == repo.common_dir else repo
    return Project(repo, record.folder, record.settings), record


def find_step(*given: str | None, reviews: bool = False) -> tuple[Project, RunRecord]:
    """Like `find_run`, but the number of a step that is over stands for the step that its plan has reached."""
    project, record = find_run(*given, reviews=reviews)
    return project, record if record.is_open else project.ledger.plan(record).next or record


def project_folder(repo: Repo, present: Container[str] | None = None) -> str:
    """Return the nearest folder with Dietrich's settings. Without any, the top is preferred if it has a manifest.

    The files on disk do not decide if they may be an agent's work. `present` then has the paths that do.
    """
    if present is None and (trusted := config.trusted_files(repo)):
        present = trusted.paths

    def has(folder: str, names: list[str]) -> bool:
        if present is not None:
            return any(str(Path(folder, name)) in present for name in names)
        return any((repo.root / folder / name).is_file() for name in names)

    parts = repo.prefix.split("/") if repo.prefix else []
    upwards = ["/".join(parts[:depth]) for depth in range(len(parts), 0, -1)]
    with_settings = [folder for folder in [*upwards, ""] if has(folder, [SETTINGS_FILE])]
    with_manifest = [folder for folder in ["", *upwards] if has(folder, paths.globs("manifests"))]
    return next(iter(with_settings or with_manifest), "")
