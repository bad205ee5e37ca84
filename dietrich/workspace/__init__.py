"""Checkouts of a tree in which the project's tests really run."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from dietrich.base import paths, text
from dietrich.git import trees
from dietrich.git.listing import SYMLINK
from dietrich.model.events import Emit
from dietrich.model.result import Result
from dietrich.workspace import slots
from dietrich.workspace.cache import Cache
from dietrich.workspace.project import Project
from dietrich.workspace.survey import Survey
from dietrich_adapters.runners.report import Selection

if TYPE_CHECKING:
    from dietrich.workspace.checkout import Checkout

__all__ = ["Project", "Result", "Workspace"]


class Workspace:
    def __init__(self, project: Project, emit: Emit) -> None:
        self.project = project
        self.repo = project.repo
        self.settings = project.settings
        self.emit = emit
        self.cache = Cache(project, project.ledger)
        self._leases = ExitStack()
        self._results: dict[str, Result] = {}
        self._surveys: dict[str, Survey] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._leases.close()

    @cached_property
    def desk(self) -> "Checkout":
        """Where Dietrich runs the checks. No agent has been here."""
        from dietrich.workspace.checkout import Checkout

        return Checkout(self.project, self._leases.enter_context(slots.lease(self.repo, "test")))

    def survey(self, tree: str) -> Survey:
        return self._surveys.setdefault(tree, Survey(self.repo, tree, self.project.folder))

    def run(
        self, tree: str, command: str, only: Selection | None = None, carry: tuple[str, ...] = (), fresh: bool = False
    ) -> Result:
        """Run a command in a clean checkout of the tree, unless its result is known."""
        key = self.cache.key(tree, command, carry)
        whole = not only
        if whole and not fresh and (known := self._known(key)):
            return known
        from dietrich.workspace import suite

        with ExitStack() as turn:
            if not self.settings.parallel_tests:
                turn.enter_context(self.project.ledger.lock("suite"))
            if whole and not fresh and (known := self._known(key)):  # whoever had the turn may have run just this
                return known
            which = [text.count(len(only.ids), "test") if only.ids else "some tests"] if only else []
            which += ["on the base"] * (tree == self.project.base)
            self.emit("action", f"{command} ({', '.join(which)})" if which else command)
            self.desk.load(tree, carry)
            result = suite.run(self.desk, tree, command, only)
            if whole:
                self._results[key] = result
                self.cache.put(key, result.dump() if result.is_lasting and not carry else None)
        return result

    def knows(self, tree: str, command: str) -> bool:
        """That the command passes on this tree."""
        return bool((known := self._known(self.cache.key(tree, command, ()))) and known.clean)

    def _known(self, key: str) -> Result | None:
        if key not in self._results and (record := self.cache.get(key)):
            self._results[key] = Result.load(record)
        return self._results.get(key)

    def merge(self, base: str, ours: str, theirs: str) -> tuple[str, list[str]]:
        """Of three commits: the merged tree, with conflict markers in it, and the paths that conflict."""
        with slots.bare_checkout(self.repo, self.repo.tree_of(ours), ours) as checkout:
            return checkout.merge(base, ours, theirs)

    @contextmanager
    def reading(self, tree: str, hidden: tuple[str, ...]) -> Iterator[Path]:
        """A checkout for a planner or reviewer. Nothing is ever taken from it.

        It lacks what an agent's CLI would obey or run, and links through which the agent could read elsewhere.
        """
        files = self.repo.files(tree)
        unsafe = paths.below([*paths.AGENT_SETTINGS, ".env", "bunfig.toml", *hidden], files)
        unsafe += [link for link in files.of_mode(SYMLINK) if trees.leaves(self.repo, tree, link)]
        safe = trees.edit(self.repo, tree, dict.fromkeys(unsafe))
        with slots.bare_checkout(self.repo, safe, self.project.head) as checkout:
            yield checkout.path
