"""The command `dietrich check`, and the options that it shares with `review`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from dietrich.base import text
from dietrich.config.flags import GATE, Flags, Json, with_settings
from dietrich.git import diff, targets
from dietrich.judge import Policy, judge
from dietrich.model.verdict import Verdict
from dietrich.project import open_project
from dietrich.report.output import Style, conclude, typed_command
from dietrich.report.progress import Progress
from dietrich.report.terminal import Commands

Range = Annotated[
    str | None,
    typer.Argument(metavar="TARGET", help="A commit, or a range such as main..HEAD. Default: your uncommitted change."),
]
Staged = Annotated[bool, typer.Option("--staged", help="Take only what is staged.")]
Base = Annotated[str | None, typer.Option(metavar="REF", help="Take all changes since your branch left REF.")]
Patch = Annotated[Path | None, typer.Option(metavar="FILE|-", help="Take this patch, applied to HEAD.")]
Format = Annotated[Style, typer.Option("--format", metavar="NAME", help=f"The output format: {', '.join(Style)}.")]


@with_settings(*GATE, "profile", common=("test",))
def check(
    flags: Flags,
    revisions: Range = None,
    staged: Staged = False,
    base: Base = None,
    patch: Patch = None,
    style: Format = Style.text,
    as_json: Json = False,
) -> None:
    """Test your own change, and catch weakened tests. It calls no model.

    \b
    Examples:
      dietrich check               Your uncommitted change.
      dietrich check HEAD          The last commit.
      dietrich check --base main   Your whole branch.
    """
    with Progress(quiet=True) as progress, open_project(flags, progress, is_foreign=bool(patch)) as project:
        target = targets.resolve(project.repo, revisions, staged, base, targets.read_patch(patch) if patch else None)
        diff.refuse_too_large_for_check(project.repo, target.base, target.tree)
        verdict, _ = judge(project, target, Policy())
        if not (revisions or staged or patch) and (dirty := project.repo.submodules_with_edits()):
            verdict = verdict.plus(
                not_checked=[f"Uncommitted edits in a submodule were not tested: {text.some(dirty)}."]
            )
    if not verdict.files:
        verdict = verdict.with_notes("These are the results with no change. For the last commit: `dietrich check HEAD`")
    elif verdict.status == "needs-you" and not _needs_a_fix(verdict):
        verdict = verdict.with_notes("This is for you to judge. If the change is as you intend it, commit it.")
    commands = _next_commands(verdict, target_words(revisions, staged, base, patch))
    conclude(verdict, as_json, style, project.settings.language, commands)


def target_words(revisions: str | None, staged: bool, base: str | None, patch: Path | None) -> list[str]:
    """Return the arguments that name the same change to another command."""
    words = [revisions, "--staged" if staged else None, base and f"--base={base}", patch and f"--patch={patch}"]
    return [word for word in words if word]


def _needs_a_fix(verdict: Verdict) -> bool:
    """An old failure that holds the change up is no question of what the user intends."""
    holding = [finding for finding in verdict.findings if finding.status]
    return any(finding.status in ("red", "inconclusive") or finding.old_failures for finding in holding)


def _next_commands(verdict: Verdict, target: list[str]) -> Commands:
    if _needs_a_fix(verdict):
        return [("After fix", typed_command())]
    if not verdict.files:
        return []
    if target == ["--staged"]:
        return [("Next", "git commit")]
    return [("Next", shlex.join(["dietrich", "review", *target]) if target else "git add -A && git commit")]
