"""One change, as the gate's rules see it. Nothing here runs the project's code or writes anything."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from dietrich.base import globs
from dietrich.git import Change, Files
from dietrich.git.listing import SYMLINK
from dietrich.model.contract import Contract, function_name
from dietrich.model.settings import Settings
from dietrich.model.verdict import Finding
from dietrich.suites.survey import Survey
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.files import name_of
from dietrich_adapters.ecosystems.reports.results import Outcome

LARGEST_SOURCE = 1 << 20
"""No syntax tree is made of a larger file."""


@dataclass(frozen=True)
class Candidate:
    old: Files
    new: Files
    changes: list[Change]
    contract: Contract
    settings: Settings
    folder: str = ""
    """The project's folder in the repository."""

    @property
    def is_of_a_run(self) -> bool:
        """An agent made the change under a contract. The hook, the bot and `check` judge people's work."""
        return bool(self.contract.outcome)

    @cached_property
    def survey(self) -> Survey:
        return Survey(self.new, self.folder)

    @cached_property
    def paths(self) -> list[str]:
        """The changed paths, with both sides of a rename."""
        return [path for change in self.changes for path in change.paths]

    @cached_property
    def unpublished_paths(self) -> list[str]:
        published = set(self.contract.published)
        return [path for path in self.paths if path not in published]

    @cached_property
    def change_of(self) -> dict[str, Change]:
        """The change of each of those paths."""
        return {path: change for change in self.changes for path in change.paths}

    @cached_property
    def may_change(self) -> Callable[[str], bool]:
        """Tells whether the user has allowed the old tests in a file to stop passing."""
        return globs.matcher(self.settings.allow_test_changes)

    @cached_property
    def source_changes(self) -> list[Change]:
        """The changes that add lines to code which is not a test."""
        code = [change for change in self.changes if paths.language(change.path) and paths.is_product(change.path)]
        return [change for change in code if change.lines("+")]

    @cached_property
    def lines_to_record(self) -> dict[str, list[int]]:
        """The numbers of the added lines in each of those files."""
        if self.settings.proof == "off":
            return {}
        files = [change for change in self.source_changes if change.new and change.new.mode != SYMLINK]
        return {change.path: [line.new for line in change.lines("+") if line.new] for change in files}

    def with_contents(self, changes: list[Change]) -> list[tuple[Change, bytes, bytes]]:
        """Return each change that leaves a file, with the file's old and new content."""
        old = self.old.contents([change.old_path for change in changes])
        new = self.new.contents([change.path for change in changes])
        return [(change, old.get(change.old_path, b""), new[change.path]) for change in changes if change.path in new]

    def file_of(self, test: Outcome) -> str:
        """Some runners do not say where a test is. Then it is looked for in the changed files."""
        if test.file:
            return test.file
        function = function_name(test.id)
        for path, names in self._old_definitions.items():
            if function in names or f"{name_of(path)}:" in test.message:
                return path
        return ""

    @cached_property
    def _old_definitions(self) -> dict[str, set[str]]:
        code = sorted(filter(paths.language, self.paths), key=paths.is_test, reverse=True)
        return {path: paths.parse(path, content).function_names() for path, content in self.old.contents(code).items()}


class Weight(IntEnum):
    """How much a gap in the proof matters."""

    HINT = 0
    """It is only ever reported."""
    GAP = 1
    """It is reported. With `--proof strict` this and all heavier ones need a person."""
    GOES_BACK = 2
    """In a run it goes back to the agent once, and is then reported."""
    HOLDS = 3
    """In a run it goes back to the agent once, and then needs a person."""


def weighed(finding: Finding, weight: Weight, candidate: Candidate) -> Finding:
    is_binding = candidate.settings.proof == "strict" and weight >= Weight.GAP
    blocks = is_binding or (candidate.is_of_a_run and weight == Weight.HOLDS)
    goes_back = candidate.is_of_a_run and (blocks or weight >= Weight.GOES_BACK)
    severity = "major" if blocks else "minor"
    return finding.but(status="needs-you" if blocks else None, severity=severity, goes_back=goes_back)
