"""Checkouts of a tree in which the project's tests really run."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Self

from dietrich.events import Emit
from dietrich.git.checkout import Checkout
from dietrich.ledger import Ledger
from dietrich.workspace import slots, suite
from dietrich.workspace.desk import Desk, Project
from dietrich.workspace.result import Result
from dietrich_adapters.runners.report import Selection

__all__ = ["Desk", "Project", "Result", "Workspace"]


class Workspace:
    def __init__(self, project: Project, ledger: Ledger, emit: Emit) -> None:
        self.project, self.repo, self.settings = project, project.repo, project.settings
        self.ledger, self.emit = ledger, emit
        self._leases = ExitStack()
        self._results: dict[object, Result] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._leases.close()

    @cached_property
    def desk(self) -> Desk:
        """Where Dietrich runs the checks. No agent has been here."""
        return Desk(self.project, self._leases.enter_context(slots.lease(self.repo, "test")))

    def run(self, tree: str, command: str, selection: Selection | None = None, carry: tuple[str, ...] = ()) -> Result:
        """Run a command in a clean checkout of the tree."""
        key = (tree, command, carry)
        if selection or key not in self._results:
            self.emit("action", command)
            self.desk.load(tree, carry)
            result = suite.run(self.desk, tree, command, selection)
            if selection:
                return result
            self._results[key] = result
        return self._results[key]

    @contextmanager
    def reading(self, tree: str) -> Iterator[Path]:
        """A checkout for a planner or reviewer. Nothing is ever taken from it."""
        with slots.lease(self.repo, "read") as slot:
            checkout = Checkout(self.repo, slot / "checkout", slot / "index")
            checkout.load(tree, self.project.head)
            yield checkout.path
