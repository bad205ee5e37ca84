"""The command `dietrich ci`."""

import os
import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from dietrich import page
from dietrich.base.errors import Inconclusive, UsageError
from dietrich.bot import comments
from dietrich.bot.judging import Tests, judge_pull_request
from dietrich.bot.posting import Posting, gate_could_not_tell
from dietrich.config.flags import AGENT, FORGE, GATE, Flags, Html, Json, with_settings
from dietrich.model.blame import exit_code_for_people
from dietrich.report import formats, json_output
from dietrich.report.output import present
from dietrich.report.progress import Progress

LARGEST_JOB_SUMMARY = 250_000  # GitHub allows 1 MB, and a character may take four bytes.


@with_settings(*FORGE, *GATE, *AGENT, "reviewer", "min_severity", "strict")
def ci(
    flags: Flags,
    number: Annotated[int | None, typer.Option("--pr", metavar="N", min=1, help="The pull request.")] = None,
    junit: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Take these results, and run no test.")
    ] = None,
    no_tests: Annotated[bool, typer.Option("--no-tests", help="Run none of the repository's code.")] = False,
    file: Annotated[Path | None, typer.Option("--from", metavar="FILE", help="Post another job's verdict.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print what would be posted.")] = False,
    require_verdict: Annotated[
        bool, typer.Option("--require-verdict", help="Exit with 4 if the gate cannot tell, as when no test can start.")
    ] = False,
    html: Html = None,
    as_json: Json = False,
) -> None:
    """Judge a pull request in CI, and comment on it."""
    started = time.monotonic()
    with Progress() as progress:
        tests = Tests(no_tests, tuple(junit or ()), file)
        verdict, target, settings, pull, changes = judge_pull_request(flags, number, tests, progress)
    log = sys.stderr if as_json else sys.stdout
    if pull:
        posting = Posting(target, pull, verdict, changes, settings)
        if dry_run:
            print(posting.preview(), file=log)
        elif not posting.post() and target.forge.shows_annotations:
            print(formats.github(verdict), file=log)
        verdict = verdict.with_notes(*posting.notes)
    if html:
        title = f"Pull request {pull.number} of {target.repository}" if pull and pull.number else target.repository
        try:
            page.write(html, page.of_verdict(title, verdict, changes, time.monotonic() - started))
        except UsageError as error:  # The job's result is the verdict's, with or without the page.
            verdict = verdict.with_notes(str(error))
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(summary).open("a", encoding="utf-8") as out:
            out.write(comments.summary(verdict, pull.head if pull else "", set(), LARGEST_JOB_SUMMARY) + "\n")
    if as_json:
        of_pull = {"pr": (pull and pull.number) or None, "head": pull and pull.head}
        print(json_output.dumps(verdict.model_dump() | of_pull))
    if not dry_run or not pull:
        present(verdict, stream=log)
    code = exit_code_for_people(verdict, settings.strict)
    raise typer.Exit(code or (Inconclusive.exit_code if require_verdict and gate_could_not_tell(verdict) else 0))
