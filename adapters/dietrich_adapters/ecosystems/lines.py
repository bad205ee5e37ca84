"""The one format in which every ecosystem says which lines of a source file the tests ran."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Lines:
    """What one run of a suite shows about one file. A file with no `Lines` is unknown, and never untested."""

    run: Mapping[int, frozenset[str]] = field(default_factory=dict)
    """Each line that ran, with the ids of all tests that reach it. The set is empty where those are not known."""
    missed: frozenset[int] | None = None
    """The lines with code that did not run. None says that every line outside `run` either did not run or has none."""
    never_called: frozenset[int] = frozenset()
    """The first lines of functions that were defined and not called. That matters for a function on one line."""
