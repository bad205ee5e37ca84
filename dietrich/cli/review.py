"""`dietrich review`."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from dietrich import judge
from dietrich.agents import choose
from dietrich.agents.caller import AgentCaller
from dietrich.agents.prompts import render
from dietrich.base.errors import UsageError
from dietrich.cli.check import Base, Patch, Range, Staged
from dietrich.config.flags import AGENT, VOICE, Flags, Format, Json, with_settings
from dietrich.git import Repo, diff, patches, targets, trees
from dietrich.judge.review import parts, sifted
from dietrich.judge.review import review as review_of
from dietrich.judge.review.reviewer import Reviewer, Subject
from dietrich.model.settings import Settings
from dietrich.model.verdict import FileStat, Review, Verdict
from dietrich.project import Here, ledger_anywhere, outside
from dietrich.report.language import is_german
from dietrich.report.output import Style, conclude
from dietrich.report.progress import Progress
from dietrich.voice.context import PromptContext
from dietrich_adapters.agents.protocol import Agent


@with_settings(*AGENT, *VOICE, "reviewer", "min_severity", "test", "cache", "planner", "max_rounds", "yes")
def review(
    flags: Flags,
    revisions: Range = None,
    staged: Staged = False,
    base: Base = None,
    patch: Patch = None,
    may_run: Annotated[
        bool, typer.Option("--exec", help="Run the reviewer's tests, and so the change's code.")
    ] = False,
    fix: Annotated[bool, typer.Option("--fix", help="Hand the findings to a run.")] = False,
    style: Format = Style.text,
    as_json: Json = False,
) -> None:
    """Have a model review a change. Runs none of its code unless --exec."""
    here = Here.find(flags) if patch else Here.open(flags)
    settings = here.settings if here else outside(flags)[0]
    content = targets.read_patch(patch) if patch else None
    try:
        target = targets.resolve(here.repo, revisions, staged, base, content) if here else None
    except trees.PatchRefused:
        target = None
    if (may_run or fix) and not target:
        raise UsageError("--exec and --fix need the code that the patch applies to.", "Check out its base.")
    if fix and here and target:
        here.settings = _for_fixing(here, target.tree)
    changes = (
        diff.changes(here.repo, target.base, target.tree, limited=True)
        if here and target
        else patches.read(content or b"")
    )
    verdict = Verdict(tree=target and target.tree, files=FileStat.of(changes), not_checked=[judge.NO_TESTS])
    if not changes:
        conclude(
            verdict.plus().but(notes=["There is no change to review. For the last commit: dietrich review HEAD"]),
            as_json,
            style,
        )
    with Progress() as progress:
        caller = AgentCaller(settings.budget, progress)
        reviewer = Reviewer(
            _agent(settings), caller.ask, settings, here.ledger if here else ledger_anywhere(None), progress
        )
        if here and target:
            with here.workspace(target.parent, target.base, progress) as workspace:
                found = review_of(workspace, target.base, target.tree, reviewer, may_run)
        else:
            found = _of_bare_patch(reviewer, changes)
    verdict = judge.merged(verdict, found, "red").plus(not_checked=caller.caveats).but(cost_usd=caller.cost)
    if fix and here and (findings := [one for one in verdict.findings if one.rule == "review" and one.grade != "C"]):
        from dietrich.cli.work import start

        verdict = start(here, render("mend", findings=findings), from_foreign_text=True).outcome()
    conclude(verdict, as_json, style, is_german(settings.language))


def _agent(settings: Settings) -> Agent:
    if agent := choose.reviewer("", settings):
        return agent
    raise UsageError("`reviewer` is set to none.", "Name one with --reviewer.")


def _of_bare_patch(reviewer: Reviewer, changes: list[diff.Change]) -> Review:
    skipped = parts.skipped(changes, reviewer.settings.review_ignore, None)
    subject = Subject(changes, skipped, PromptContext.of(reviewer.settings, Repo.find(Path()), reviewer.emit))
    with tempfile.TemporaryDirectory(prefix="dietrich-") as empty:
        found = sifted(reviewer.read(subject, Path(empty)), reviewer)
    return found.but(not_checked=[*found.not_checked, "The reviewer saw only the patch, not the files around it."])


def _for_fixing(here: Here, tree: str) -> Settings:
    """A run starts from HEAD or from the working tree, so what is reviewed must be one of them."""
    if tree == here.repo.tree_of(here.repo.head()):
        return here.settings
    if tree == trees.snapshot(here.repo):
        return here.settings.model_copy(update={"include_dirty": True})
    raise UsageError("--fix works on HEAD or on the working tree, and this target is neither.", "Check it out first.")
