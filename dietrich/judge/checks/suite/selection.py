"""Finds the suites that judge a change. Their commands are the base's, and the change can only add suites."""

from dataclasses import replace

from dietrich.base import globs
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.suite.runs import Suite
from dietrich.suites import choice
from dietrich.suites.base import Base
from dietrich.suites.baseline import Baseline
from dietrich_adapters.ecosystems.files import is_below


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
