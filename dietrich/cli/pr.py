"""The commands `pr` and `follow`."""

import sys
import time
from dataclasses import replace
from typing import Annotated

import typer

from dietrich.base.errors import UsageError
from dietrich.base.signals import cancel_on_signals
from dietrich.checkouts.leftovers import detach
from dietrich.cli import confirm
from dietrich.config.flags import AGENT, BUDGETS, FORGE, Flags, Json, RunArgument, Verbose, with_settings
from dietrich.model.run import RunRecord
from dietrich.project import Project, find_run
from dietrich.report import json_output
from dietrich.report.output import NEW_RUN, say
from dietrich.report.progress import Progress
from dietrich.run.controls.resume import current_options, given_with
from dietrich.run.follow import follower
from dietrich.run.publish.publish import Options, publish


@with_settings("include_unpushed", *FORGE)
def pr(
    flags: Flags,
    number: RunArgument = None,
    base: Annotated[
        str | None, typer.Option(metavar="BRANCH", help="The branch to merge into. Default: where the run began.")
    ] = None,
    new: Annotated[bool, typer.Option("--new", help="Open another pull request in place of the last one.")] = False,
    as_json: Json = False,
) -> None:
    """Push a run's commits, and open or update a pull request. That includes its whole plan and its amendments."""
    project, record = find_run(number)
    # The consent that was given for the run does not cover the commits that the user has made since.
    record = record.but(settings=record.settings.but(include_unpushed=False))
    settings = record.settings.but(**current_options(project, record, flags))
    with Progress() as progress:
        project = replace(project, settings=settings, emit=progress)
        forge_flags = settings.model_dump(include=flags.keys() & set(FORGE))
        published = publish(project, record, Options(base, new, confirm.about_unpushed(), forge_flags=forge_flags))
    if as_json:
        outcome = project.ledger.outcome(project.ledger.run(published.runs[-1].number))
        print(json_output.dumps(outcome.model_dump() | {"action": published.action, "pushed": published.branch}))
    else:
        then = f"dietrich follow {published.runs[-1].number}"
        say(str(published), None, as_json, NEW_RUN if published.action == "merged" else then)


@with_settings(*FORGE, *AGENT, *BUDGETS, "reviewer", "max_steps", "notify", common=("budget", "max_steps"))
def follow(
    flags: Flags,
    number: RunArgument = None,
    once: Annotated[bool, typer.Option("--once", help="Handle what has happened so far, and exit.")] = False,
    detached: Annotated[bool, typer.Option("--detach", help="Follow it in the background.")] = False,
    unattended: Annotated[bool, typer.Option("--alone", hidden=True)] = False,
    verbose: Verbose = False,
    as_json: Json = False,
) -> None:
    """Follow a run's pull request until it can be merged. It fixes checks, answers reviews and resolves conflicts."""
    project, record = find_run(number)
    settings = record.settings.but(**current_options(project, record, flags) | {"include_dirty": False})
    record = record.but(given=given_with(project, record, flags))
    with cancel_on_signals(project.cancel), Progress(brief=not verbose) as progress:
        project = replace(project, settings=settings, emit=progress, ask=confirm.yes_or_no(progress))
        following = follower.Follower.of_run(project, record, flags, unattended)
        if not once and project.ledger.is_followed(record):
            remedy = f"`dietrich pause {record.number}` ends that."
            raise UsageError(f"{following.url} is being followed already.", remedy)
        if detached:
            _follow_in_background(project, record, once)
            say(f"{following.url} is followed in the background.", record, as_json, "dietrich status")
            return
        outcome, verdict = following.follow(once)
    if as_json:
        print(json_output.dumps(verdict.model_dump() | {"follow": outcome.kind, "pushed": following.pushed}))
    else:
        say("\n".join(verdict.notes), None, as_json, None if outcome.is_final else f"dietrich follow {record.number}")
    raise typer.Exit(verdict.exit_code)


def _follow_in_background(project: Project, record: RunRecord, once: bool) -> None:
    """Return when `status` and `pause` know of it."""
    words = [word for word in sys.argv[1:] if word != "--detach"]
    child = detach(*words, "--alone")
    while not once and child.poll() is None and not project.ledger.is_followed(record):
        time.sleep(0.05)
