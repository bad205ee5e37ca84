"""Tells which suites may test a source file, from its place and its language."""

from dietrich.judge.checks.suite.runs import Suite
from dietrich.suites.subprojects import owners
from dietrich_adapters.ecosystems import registry
from dietrich_adapters.ecosystems.files import is_below
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS
from dietrich_adapters.ecosystems.reports.lines import Lines


def suites_for(path: str, suites: list[Suite]) -> list[Suite]:
    parts = [suite.baseline.subproject for suite in suites if suite.baseline.subproject]
    own = [part for part in owners(path, parts) if part.has_kind_of(path)]
    if nearest := [suite for suite in suites if suite.baseline.subproject in own]:
        return [suite for suite in nearest if suite.after.ran_tests or not suite.baseline.no_tests]
    return [suite for suite in suites if is_below(path, suite.baseline.folder) and _may_test(suite, path)]


def recorded_lines(suites: list[Suite]) -> list[dict[str, Lines]]:
    """Return each suite's record. Where a suite that may test a file has none, the others show only what did run."""

    def is_complete(path: str) -> bool:
        return all(path in suite.after.lines for suite in suites_for(path, suites))

    records = []
    for suite in suites:
        recorded = suite.after.lines.items()
        partial = {path: Lines(lines.run, frozenset()) for path, lines in recorded if not is_complete(path)}
        records.append(suite.after.lines | partial)
    return records


def _may_test(suite: Suite, path: str) -> bool:
    """A suite with an unknown runner may test any language."""
    ecosystems = [ecosystem for ecosystem in ECOSYSTEMS if not ecosystem.runners.keys().isdisjoint(suite.after.runners)]
    return registry.of_source(path) in ecosystems or not ecosystems
