"""`dietrich ci`."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from dietrich import config, forge
from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.bot import comments, judging, pull_request
from dietrich.bot.posting import Posting, status
from dietrich.config.flags import AGENT, FORGE, GATE, Flags, Json, with_settings
from dietrich.git import Change, Repo, diff, targets
from dietrich.model.verdict import Finding, Verdict
from dietrich.project import Here
from dietrich.report import formats, json_output, markdown
from dietrich.report.output import lenient, present
from dietrich.report.progress import Progress
from dietrich.workspace.survey import project_folder
from dietrich_adapters.forges.protocol import Forge

LARGEST_JOB_SUMMARY = 250_000  # characters, of up to four bytes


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
    as_json: Json = False,
) -> None:
    """Judge a pull request in CI, and comment on it."""
    repo = Repo.open()
    settings = config.load(flags, lambda name: None, [])[0]  # no file of the checkout is believed
    where = forge.find(repo, settings, number)
    folder = project_folder(repo)
    given, its_number = judging.read_verdict(file) if file else (None, None)
    pull = None
    changes = list[Change]()
    with ExitStack() as held, Progress() as progress:
        try:
            pull = pull_request.pull_request(where, where.number or its_number)
            target = targets.between(repo, pull_request.merge_base(repo, where, pull), pull.head)
            settings = judging.base_settings(repo, pull.base, flags, folder, held)
            workspace = held.enter_context(
                Here(repo, folder, settings, {}).workspace(target.parent, target.base, progress)
            )
            tests = judging.Tests(no_tests, tuple(junit or ()), given)
            verdict = judging.verdict(workspace, target.base, target.tree, where.event, tests, progress)
            changes = diff.changes(repo, target.base, target.tree)
        except Inconclusive as error:
            verdict = Verdict().plus([Finding.of(error)])
    log = sys.stderr if as_json else sys.stdout
    if dry_run and pull:
        print(_preview(verdict, changes, where.forge, pull.head, settings.strict), file=log)
    elif pull:
        posting = Posting(where.forge, pull, verdict, settings.bot_login, settings.strict)
        posting.notes += [] if where.token else ["Nothing was posted: DIETRICH_FORGE_TOKEN is not set."]
        if not (where.token and posting.post(changes)) and where.name != "gitlab":
            print(formats.github(verdict), file=log)
        verdict = verdict.but(notes=[*verdict.notes, *posting.notes])
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(summary).open("a", encoding="utf-8") as out:
            out.write(comments.summary(verdict, pull.head if pull else "", set(), LARGEST_JOB_SUMMARY) + "\n")
    if as_json:
        print(json_output.dumps(verdict.model_dump() | {"pr": pull and pull.number, "head": pull and pull.head}))
    if not dry_run or not pull:
        present(verdict, stream=log)
    raise typer.Exit(lenient(verdict, settings.strict))


def _preview(verdict: Verdict, changes: list[Change], forge: Forge, head: str, strict: bool) -> str:
    inline = comments.inline(verdict, changes, forge)
    parts = [comments.summary(verdict, head, set(inline), forge.longest_body)]
    parts += [f"At {markdown.code(f'{one.path}:{one.new or one.old}')}:\n{one.body}" for one in inline.values()]
    return text.plain("\n\n".join([*parts, "Commit status: {} ({})".format(*status(verdict, strict))]))
