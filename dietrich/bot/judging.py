"""Judges a pull request. Its code decides nothing about how it is judged, and never runs beside a secret."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from dietrich import forge
from dietrich.base.errors import Inconclusive
from dietrich.bot import pull_request, trusted, waivers
from dietrich.git import Change, Files, Repo, diff
from dietrich.judge import Policy, WithoutRunning, judge
from dietrich.model.events import Emit
from dietrich.model.settings import Settings
from dietrich.model.verdict import Finding, Verdict
from dietrich.project import Project, project_folder
from dietrich_adapters.forges.protocol import Pull

# For these events, a workflow has the repository's secrets whoever wrote the pull request.
PRIVILEGED_EVENTS = ("pull_request_target", "workflow_run", "issue_comment")


class Tests(NamedTuple):
    """Where the results of the tests come from, if not from a run in this job."""

    skipped: bool
    junit: tuple[Path, ...]
    verdict_file: Path | None


class Judged(NamedTuple):
    verdict: Verdict
    target: forge.ForgeTarget
    settings: Settings
    pull: Pull | None
    changes: list[Change]


def judge_pull_request(flags: Mapping[str, Any], number: int | None, tests: Tests, emit: Emit) -> Judged:
    repo = Repo.open()
    settings = trusted.settings_without_repository(flags)
    target = forge.find(repo, settings)
    given, its_number = trusted.read_verdict(tests.verdict_file) if tests.verdict_file else (None, None)
    pull = None
    try:
        pull = pull_request.of_job(repo, target, number, its_number)
        change = pull_request.fetch_change(repo, target.forge, pull)
        folder = project_folder(repo, Files(repo, repo.tree_of(pull.base)).paths)
        with ExitStack() as held:
            settings = trusted.settings_at(repo, pull.base, flags, folder, held)
            project = held.enter_context(Project(repo, folder, settings, emit, is_foreign=True))
            policy = _policy(settings, tests, given, change.tree)
            if not pull.number:  # A review would have no place to go.
                policy = policy._replace(review="off")
            intent, missing = pull_request.intent(repo, target.forge, pull) if pull.number else (None, [])
            verdict, review = judge(project, change, policy, intent=intent)
        with_comments = replace(pull, number=pull.number or target.job.queued_number)
        verdict = waivers.applied(verdict, target.forge, with_comments, settings)
        if review and not review.skipped:
            verdict = verdict.plus(not_checked=missing)
        return Judged(verdict, target, settings, pull, diff.changes(repo, change.base, change.tree))
    except Inconclusive as error:
        return Judged(Verdict.of(Finding.of(error)), target, settings, pull, [])


def _policy(settings: Settings, tests: Tests, given: Verdict | None, tree: str) -> Policy:
    event = os.environ.get("GITHUB_EVENT_NAME", "")
    policy = Policy.for_people(settings, review=not given or bool(given.review_skipped))
    running_nothing = policy._replace(runs_review_tests="never")
    if given:
        return running_nothing._replace(gate=trusted.part_of_verdict(given, tree))
    if tests.skipped or tests.junit:
        return running_nothing._replace(gate=WithoutRunning("--no-tests was given", tests.junit))
    if event in PRIVILEGED_EVENTS:
        why = f"a `{event}` job holds secrets, so it runs none of this code"
        return running_nothing._replace(gate=WithoutRunning(why))
    return policy
