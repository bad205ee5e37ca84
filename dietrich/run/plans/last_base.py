"""Remembers whether all was well on the last base, because only then may a planner be paid before the tests end."""

import json

from dietrich.brief.setting_aside import OldFailures
from dietrich.judge.checks.suite.on_base import QUICK_SUITE_SECONDS
from dietrich.suites.base import Base
from dietrich_adapters.hashing import digest


def is_spotless(base: Base, old: OldFailures) -> bool:
    return not old.results and all(baseline.result.clean and not baseline.no_tests for baseline in base.baselines())


def remember(base: Base, old: OldFailures) -> None:
    """A command is stored as its digest, because it may hold a secret."""
    slow = [baseline.job.command for baseline in base.baselines() if baseline.result.seconds >= QUICK_SUITE_SECONDS]
    base.runner.cache.put(_key(base), json.dumps(list(map(digest, slow))) if is_spotless(base, old) else None)


def promises_a_slow_pass(base: Base) -> bool:
    """Tell whether a suite that was slow and spotless the last time has yet to run on this base."""
    runner = base.runner
    slow = json.loads(runner.cache.get(_key(base)) or "[]")
    lines = [base.origin.settings.test, *(command.line for command in base.survey.commands)]
    return any(line and digest(line) in slow and not runner.known(runner.job(base.tree, line)) for line in lines)


def _key(base: Base) -> str:
    """After a change of the packages or the sandbox, the tests may not even start."""
    return base.runner.cache.key("slow and spotless on the last base")
