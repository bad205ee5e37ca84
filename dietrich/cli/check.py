"""`dietrich check`."""

from pathlib import Path
from typing import Annotated

import typer

from dietrich.config.flags import GATE, Flags, Format, Json, with_settings
from dietrich.git import targets
from dietrich.judge.gate import run_gate
from dietrich.model.contract import Contract
from dietrich.project import Here
from dietrich.report.language import is_german
from dietrich.report.output import Style, conclude
from dietrich.report.progress import Progress

Range = Annotated[
    str | None, typer.Argument(metavar="TARGET", help="A..B, or one commit. Default: HEAD to the working tree.")
]
Staged = Annotated[bool, typer.Option("--staged", help="What is staged.")]
Base = Annotated[str | None, typer.Option(metavar="REF", help="All since the merge base with REF.")]
Patch = Annotated[Path | None, typer.Option(metavar="FILE|-", help="A patch on top of HEAD.")]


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
    """Put a change through the gate. Needs no model."""
    here = Here.open(flags)
    target = targets.resolve(here.repo, revisions, staged, base, targets.read_patch(patch) if patch else None)
    with Progress(quiet=True) as progress, here.workspace(target.parent, target.base, progress) as workspace:
        verdict = run_gate(workspace, target.base, target.tree, Contract()).verdict
    notes = [] if verdict.files else ["These are the results with no change. For the last commit: dietrich check HEAD"]
    if verdict.status == "needs-you":
        notes.append("This is for you to judge. If the change is as you mean it, commit it.")
    conclude(verdict.but(notes=notes), as_json, style, is_german(here.settings.language))
