"""One run of one command on one tree, as a value."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from dietrich.checkouts.confinement import Confinement
from dietrich_adapters.ecosystems.reports.results import Outcome, Selection


@dataclass(frozen=True)
class Job:
    """All that decides a result, beside the user's settings and packages, is a field."""

    tree: str
    folder: str
    """The folder of the repository in which the command does its work, and whose environment it gets."""
    command: str
    """It starts in the project's folder, and so has a `cd` in front if `folder` is another."""
    only: Selection | None = None
    record: Mapping[str, list[int]] = field(default_factory=dict)
    """The changed lines of each file. The result says which lines of these files ran."""
    carry: tuple[str, ...] = ()
    """Globs for the user's ignored files that the checkout gets, beside those of the `carry` setting."""
    variables: Mapping[str, str] = field(default_factory=dict)
    timeout: float | None = None
    """A time limit in place of the `test-timeout` setting."""
    is_tool: bool = False
    """The command only reads code, as a parser or a linter does. It gets no services, and writes no test report."""
    inputs: Mapping[str, bytes] = field(default_factory=dict)
    """Files for a tool. They lie outside the tree, in the folder that DIETRICH_INPUTS names."""
    confinement: Confinement | Literal["usual"] | None = "usual"
    """A trial or a mutant may be confined otherwise than the project's other commands."""
    may_fail: bool = False
    """Its failure is no fault of the change, or its caller confirms that. So the runner does not repeat it alone."""
    purpose: str = field(default="", compare=False)
    """Why it runs, for the progress display."""

    @property
    def is_whole_suite(self) -> bool:
        """All other jobs are trials, whose results are not remembered."""
        return not (self.only or self.timeout or self.is_tool) and self.confinement == "usual"

    def on(self, tree: str, purpose: str = "") -> Self:
        return replace(self, tree=tree, purpose=purpose or self.purpose)

    def narrowed_to(self, tests: Iterable[Outcome]) -> Self:
        return replace(self, only=Selection.of(tests))


def carried_by(jobs: Iterable[Job]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(glob for job in jobs for glob in job.carry))
