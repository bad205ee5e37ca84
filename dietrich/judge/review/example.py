"""Finds one of the project's tests near a change, to show a reviewer how tests are named, placed and written."""

from os.path import commonpath
from pathlib import PurePosixPath
from typing import NamedTuple

from dietrich.suites.survey import Survey
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.secrets import scrub

MOST_LINES = 40
MOST_NEIGHBOURS = 5


class Example(NamedTuple):
    path: str
    start: str
    neighbours: list[str]


def near(survey: Survey, changed: list[str]) -> Example | None:
    """Prefer a test that the change edits, then one named after a changed file, and then the nearest."""
    stems = [PurePosixPath(path).stem.lower() for path in changed if paths.language(path)]
    suffixes = {PurePosixPath(path).suffix for path in changed}

    def nearness(test: str) -> tuple[bool, bool, bool, int]:
        file = PurePosixPath(test)
        is_named_after = any(stem in file.stem.lower() for stem in stems)
        shared = max((len(commonpath([test, path])) for path in changed), default=0)
        return test in changed, is_named_after, file.suffix in suffixes, shared

    candidates = [path for path in survey.test_files if not paths.is_sample(path)] or survey.seeming_tests()
    nearest = sorted(candidates, key=nearness, reverse=True)[: 2 * MOST_NEIGHBOURS]
    if not (tests := survey.holding_tests(nearest) or nearest):
        return None
    start = "\n".join(line[:200] for line in survey.tree.text(tests[0]).splitlines()[:MOST_LINES])
    return Example(tests[0], scrub(start), tests[1 : MOST_NEIGHBOURS + 1])
