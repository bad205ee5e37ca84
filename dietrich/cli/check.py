"""The command `dietrich check`, and the options that it shares with `review`."""

from pathlib import Path
from typing import Annotated

import typer

from dietrich.base import text
from dietrich.config.flags import GATE, Flags, Json, with_settings
from dietrich.git import targets
from dietrich.judge import Policy, judge, replays
from dietrich.model.verdict import Verdict
from dietrich.project import open_project
from dietrich.report.language import is_german
from dietrich.report.output import Style, conclude
from dietrich.report.progress import Progress

Range = Annotated[
    str | None, typer.Argument(metavar="TARGET", help="A..B, or one commit. Default: HEAD to the working tree.")
]
Staged = Annotated[bool, typer.Option("--staged", help="Take what is staged.")]
Base = Annotated[str | None, typer.Option(metavar="REF", help="Take all since the merge base with REF.")]
Patch = Annotated[Path | None, typer.Option(metavar="FILE|-", help="Take a patch on top of HEAD.")]
Format = Annotated[Style, typer.Option("--format", metavar="NAME", help=f"Print one of {', '.join(Style)}.")]


@with_settings(*GATE, "profile")
def check(
    flags: Flags,
    revisions: Range = None,
    staged: Staged = False,
    base: Base = None,
    patch: Patch = None,
    style: Format = Style.text,
    as_json: Json = False,
) -> None:
    """Put a change through the gate. It needs no model."""
    with Progress(quiet=True) as progress, open_project(flags, progress) as project:
        target = targets.resolve(project.repo, revisions, staged, base, targets.read_patch(patch) if patch else None)
        verdict, _ = judge(project, target, Policy())
        if not (revisions or staged or patch) and (dirty := project.repo.submodules_with_edits()):
            verdict = verdict.plus(
                not_checked=[f"Uncommitted edits in a submodule were not tested: {text.some(dirty)}."]
            )

    def show(verdict: Verdict) -> None:
        if not verdict.files:
            verdict = verdict.with_notes(
                "These are the results with no change. For the last commit: dietrich check HEAD"
            )
        if verdict.status == "needs-you":
            verdict = verdict.with_notes("This is for you to judge. If the change is as you intend it, commit it.")
        conclude(verdict, as_json, style, is_german(project.settings.language))

    replays.record_check(project, target, show)
    show(verdict)
