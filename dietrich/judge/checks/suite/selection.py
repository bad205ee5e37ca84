"""Finds the suites that judge a change, and those that may test one file. Their commands are the base's."""

from dataclasses import replace

from dietrich.base import globs
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.suite.runs import Suite
from dietrich.suites import choice
from dietrich.suites.base import Base
from dietrich.suites.baseline import Baseline
from dietrich.suites.subprojects import owners
from dietrich_adapters.ecosystems import registry
from dietrich_adapters.ecosystems.files import is_below
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS
from dietrich_adapters.ecosystems.reports.lines import Lines


def is_exempt(candidate: Candidate) -> bool:
    return bool(candidate.paths) and all(map(globs.matcher(candidate.settings.skip_tests_for), candidate.paths))


def baselines(candidate: Candidate, base: Base) -> list[Baseline]:
    """Return none for the first commit, and for a base with no command of its own if the change brings one."""
    if not candidate.old.paths:
        return []
    has_command = candidate.settings.test or base.survey.has_test_commands
    if not has_command and candidate.survey.has_test_commands and not base.survey.seeming_tests():
        return []
    return base.baselines(candidate.paths)


def is_deleted(candidate: Candidate, baseline: Baseline) -> bool:
    return bool(baseline.folder) and not any(is_below(path, baseline.folder) for path in candidate.new.paths)


def new_suites(candidate: Candidate, base: Base, ran: list[Suite]) -> list[Baseline]:
    """Return the suites of the subprojects that get their first test command, as they fare on the candidate."""
    after_the_change = Base(base.runner, candidate.survey)
    if not ran:
        return after_the_change.baselines(candidate.paths)
    adds_files = any(path not in candidate.old.paths for path in candidate.paths)
    if not adds_files or (candidate.settings.test and not choice.knows_runners(ran[0].after)):
        return []
    known = [replace(suite.baseline, result=suite.after) for suite in ran]
    found = after_the_change.further(choice.with_first_command(base.survey, candidate.survey, candidate.paths), known)
    return [new for new in found if not any(choice.replaces(old, new) for old in known)]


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
