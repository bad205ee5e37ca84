"""Runs the project's commands on any tree, in checkouts outside the user's. It names no language."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from dietrich.base import globs, text
from dietrich.base.locks import locked
from dietrich.checkouts import leftovers, slots
from dietrich.checkouts.origin import Origin
from dietrich.git import Files, trees
from dietrich.git.listing import SYMLINK
from dietrich.model.reserved import AGENT_SETTINGS
from dietrich.model.result import Result
from dietrich.runner.cache import Cache
from dietrich_adapters.ecosystems.reports.results import Selection

if TYPE_CHECKING:
    from dietrich.checkouts.checkout import Checkout
    from dietrich.model.events import Emit
    from dietrich.suites.survey import Survey


class Workspace:
    def __init__(self, origin: Origin, leases: slots.Leases, lock_folder: Path, emit: "Emit") -> None:
        self.origin = origin
        self.repo = origin.repo
        self.settings = origin.settings
        self.cache = Cache(origin)
        self._leases = leases
        self._suite_lock = lock_folder / "suite"
        self._emit = emit
        self._results: dict[str, Result] = {}
        self._with_passing_causes: set[str] = set()
        """The trees that have a result which must not be cached."""
        self._surveys: dict[str, Survey] = {}
        self._recorded: dict[str, Mapping[str, list[int]]] = {}

    @cached_property
    def test_checkout(self) -> "Checkout":
        """Dietrich runs the checks here. No agent ever works in it."""
        from dietrich.checkouts.checkout import Checkout

        # What confined code leaves among the packages and builds must never run outside the sandbox.
        return Checkout(self.origin, self._leases.slot("confined" if self.settings.sandbox else "test"))

    @cached_property
    def agent_checkout(self) -> "Checkout":
        from dietrich.checkouts.checkout import Checkout

        return Checkout(self.origin, self._leases.slot("work"), for_agent=True)

    def survey(self, tree: str) -> "Survey":
        from dietrich.suites.survey import Survey

        return self._surveys.setdefault(tree, Survey(Files(self.repo, tree), self.origin.folder))

    @contextmanager
    def recording(self, tree: str, changed: Mapping[str, list[int]]) -> Iterator[None]:
        """Within this block, each run of a whole suite on the tree records which lines of these files run."""
        self._recorded[tree] = changed
        try:
            yield
        finally:
            del self._recorded[tree]

    def run(
        self,
        tree: str,
        command: str,
        only: Selection | None = None,
        carry: tuple[str, ...] = (),
        fresh: bool = False,
        variables: dict[str, str] | None = None,
        purpose: str = "",
        failed_since: float = 0.0,
    ) -> Result:
        """Run a command in a clean checkout of the tree, or return its known result.

        A known result is not taken if `fresh` is set, or if it is a failure from before the time `failed_since`.
        """
        key = self.cache.key(tree, command, carry, variables)
        may_reuse = not only and not fresh
        changed = {} if only or carry else self._recorded.get(tree, {})
        if may_reuse and (known := self._known_with_lines(key, command, failed_since, changed)):
            return known
        with self._turn():
            if may_reuse and (known := self._known_with_lines(key, command, failed_since, changed)):
                return known  # Whoever held the lock has run just this.
            from dietrich.runner import reports

            self._load(tree, f"{command} ({purpose})" if purpose else self._label(tree, command, only), carry)
            result = reports.run(self.test_checkout, tree, command, only, variables or {}, changed)
            if not only:
                self._results[key] = result
                if not result.is_cacheable and not carry:
                    self._with_passing_causes.add(tree)
                self.cache.put(key, result.dump() if result.is_cacheable and not carry else None)
        return result

    def run_recorded(self, tree: str, command: str, only: Selection, changed: Mapping[str, list[int]]) -> Result:
        """Run some of the tests, and record which lines of these files they run."""
        from dietrich.runner import reports

        with self._turn():
            self._load(tree, f"{command} (the likeliest tests)")
            return reports.run(self.test_checkout, tree, command, only, {}, changed)

    @contextmanager
    def loaded(self, tree: str, action: str) -> Iterator["Checkout"]:
        """Give a clean checkout of the tree, for a command that is no suite."""
        with self._turn():
            self._load(tree, self._label(tree, action, None))
            yield self.test_checkout

    def try_out(self, tree: str, command: str, only: Selection | None, seconds: float, purpose: str) -> Result:
        """Run a command with a time limit of its own, and keep nothing of the result."""
        from dietrich.runner import reports

        with self._turn():
            self._load(tree, f"{command} ({purpose})")
            return reports.run(self.test_checkout, tree, command, only, {}, {}, timeout=seconds)

    def _load(self, tree: str, action: str, carry: tuple[str, ...] = ()) -> None:
        leftovers.stop_those_of_killed_commands()
        self._emit("action", action)
        self.test_checkout.load(tree, carry)

    def _turn(self) -> AbstractContextManager[object]:
        return nullcontext() if self.settings.parallel_tests else locked(self._suite_lock, cancel=self.origin.cancel)

    def _label(self, tree: str, command: str, only: Selection | None) -> str:
        details = []
        if only:
            details.append(text.count(len(only.ids), "test") if only.ids else "some tests")
        if tree == self.origin.base:
            details.append("on the base")
        return f"{command} ({', '.join(details)})" if details else command

    def is_known_to_pass(self, tree: str, command: str) -> bool:
        """While lines are being recorded, a result without them does not count."""
        key = self.cache.key(tree, command, (), None)
        known = self._known_with_lines(key, command, 0.0, self._recorded.get(tree, {}))
        return bool(known and known.clean)

    def may_keep_verdict(self, tree: str) -> bool:
        """Tell whether a verdict on this tree may be kept, because nothing that it rests on is unknown to the key."""
        return tree not in self._with_passing_causes and not self.origin.generated

    def _known(self, key: str, command: str, failed_since: float = 0.0) -> Result | None:
        if key not in self._results and (record := self.cache.get(key)):
            self._results[key] = Result.load(record, command)
        known = self._results.get(key)
        return known if known and (known.clean or known.ended_at >= failed_since) else None

    def _known_with_lines(
        self, key: str, command: str, failed_since: float, changed: Mapping[str, list[int]]
    ) -> Result | None:
        """Against another base, other files of the same tree have changed."""
        known = self._known(key, command, failed_since)
        if not known or not changed.keys() <= set(known.watched):
            return None
        return replace(known, lines={path: one for path, one in known.lines.items() if path in changed})

    def merge(self, base: str, ours: str, theirs: str) -> tuple[str, list[str]]:
        """Merge two commits. Return the tree, which may hold conflict markers, and the paths that conflict."""
        with slots.bare_checkout(self.repo, self.repo.tree_of(ours), ours) as worktree:
            return worktree.merge(base, ours, theirs)

    @contextmanager
    def reading(self, tree: str, hidden: tuple[str, ...]) -> Iterator[Path]:
        """Make a checkout for a planner or reviewer. Nothing is ever taken back from it.

        It lacks the files that an agent's CLI would obey or run, and links through which it could read elsewhere.
        """
        files = self.repo.files(tree)
        unsafe = globs.below([*AGENT_SETTINGS, ".env", "bunfig.toml", *hidden], files)
        unsafe += [link for link in files.of_mode(SYMLINK) if trees.link_escapes(self.repo, tree, link)]
        safe = trees.edit(self.repo, tree, dict.fromkeys(unsafe))
        with slots.bare_checkout(self.repo, safe, self.origin.head) as worktree:
            yield worktree.path
