"""All that an agent's turn, and a brief for it, are made from."""

from dataclasses import dataclass
from functools import cached_property

from dietrich.git import Change, diff
from dietrich.model.contract import Contract
from dietrich.model.run import RunRecord
from dietrich.project import Project
from dietrich.suites.base import Base
from dietrich.suites.baseline import Baseline
from dietrich.voice.context import PromptContext


@dataclass(frozen=True)
class Assignment:
    project: Project
    base: Base
    record: RunRecord
    contract: Contract
    """It has all that the user has added since the run began."""
    prompt_context: PromptContext
    earlier_runs: list[RunRecord]
    later_steps: list[str]
    assumed_baselines: list[Baseline] | None = None
    """They stand in for the base's own while its tests are still running."""

    @cached_property
    def baselines(self) -> list[Baseline]:
        return self.base.baselines() if self.assumed_baselines is None else self.assumed_baselines

    def earlier_trees(self) -> list[tuple[str, str]]:
        """Return the trees before and after each committed change that this run builds on."""
        repo = self.project.repo
        if self.record.follows:
            return [(repo.tree_of(self.record.follows.merge_base), repo.tree_of(self.record.parent))]
        return [(run.base, run.tree) for run in self.earlier_runs if repo.resolve(run.tree, "tree")]

    def earlier_changes(self) -> list[Change]:
        return [change for old, new in self.earlier_trees() for change in diff.changes(self.project.repo, old, new)]
