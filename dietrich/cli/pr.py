"""The command `pr`."""

from dataclasses import replace
from typing import Annotated

import typer

from dietrich.cli import confirm
from dietrich.config.flags import FORGE, Flags, Json, RunArgument, with_settings
from dietrich.project import find_run
from dietrich.report import json_output
from dietrich.report.output import NEW_RUN, say
from dietrich.report.progress import Progress
from dietrich.run.controls.resume import current_options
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
        published = publish(project, record, Options(base, new, confirm.about_unpushed()))
    if as_json:
        outcome = project.ledger.outcome(project.ledger.run(published.runs[-1].number))
        print(json_output.dumps(outcome.model_dump() | {"action": published.action, "pushed": published.branch}))
    else:
        amend = f'dietrich amend {published.runs[-1].number} "a correction"'
        say(str(published), None, as_json, NEW_RUN if published.action == "merged" else amend)
