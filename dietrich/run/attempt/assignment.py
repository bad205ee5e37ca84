"""All that an agent's turn, and a brief for it, are made from."""

from dataclasses import dataclass
from functools import cached_property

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

    @cached_property
    def baselines(self) -> list[Baseline]:
        return self.base.baselines()
