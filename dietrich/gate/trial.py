"""One change before the gate: all that a rule may look at."""

from dataclasses import dataclass, field
from functools import cached_property

from dietrich.brief import commands
from dietrich.brief.survey import Survey
from dietrich.contract import Contract
from dietrich.gate.baseline import Baseline, establish
from dietrich.git import Change, diff
from dietrich.workspace import Result, Workspace


@dataclass
class Trial:
    workspace: Workspace
    base: str
    tree: str
    contract: Contract
    evidence: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.repo, self.settings = self.workspace.repo, self.workspace.settings

    @cached_property
    def changes(self) -> list[Change]:
        return diff.changes(self.repo, self.base, self.tree)

    @cached_property
    def paths(self) -> list[str]:
        """Both sides of a rename."""
        return [path for change in self.changes for path in change.paths]

    def survey(self, tree: str) -> Survey:
        return Survey(self.repo, tree, self.workspace.project.folder)

    @cached_property
    def baseline(self) -> Baseline:
        """The command is the base's. Only a base that has none, as before a first commit, takes the candidate's."""
        survey = self.survey(self.base)
        if self.settings.test or survey.test_commands:
            baseline = establish(self.workspace, survey)
        else:
            found = establish(self.workspace, self.survey(self.tree))
            baseline = Baseline(self.base, found.command, found.source, Result(found.command), no_tests=True)
        self.not_checked += baseline.caveats
        return baseline

    @cached_property
    def command(self) -> str:
        """The first tests of a repository may take any runner that needs no setting."""
        if self.baseline.no_tests and self.baseline.source == commands.PLAIN:
            survey = self.survey(self.tree)
            if plain := list(commands.plain(survey.files)):
                return establish(self.workspace, survey, plain).command
        return self.baseline.command

    @cached_property
    def result(self) -> Result:
        """The candidate's own suite."""
        result = self.workspace.run(self.tree, self.command)
        self.evidence.append(result.summary())
        return result
