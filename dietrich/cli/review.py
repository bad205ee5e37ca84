"""The commands `dietrich review` and `dietrich dismiss`."""

import re
import shlex
import threading
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Annotated

import typer

from dietrich.agents.caller import AgentCaller
from dietrich.base.errors import UsageError
from dietrich.base.signals import exit_on_signals
from dietrich.cli.check import Base, Format, Patch, Range, Staged, target_words
from dietrich.cli.work import start
from dietrich.config.flags import AGENT, SANDBOX, VOICE, Flags, Json, with_settings
from dietrich.git import Repo, patches, targets, trees
from dietrich.judge import Policy, judge
from dietrich.judge.review import review_bare_patch
from dietrich.model.intent import Intent
from dietrich.model.verdict import Verdict
from dietrich.project import Project, ledger_anywhere, load_settings, open_project
from dietrich.report.output import Style, conclude, typed_command
from dietrich.report.progress import Progress
from dietrich.report.terminal import Commands
from dietrich.run.plans import creation


@with_settings(
    *AGENT,
    *VOICE,
    *SANDBOX,
    "reviewer",
    "min_severity",
    "test",
    "cache",
    "planner",
    "max_rounds",
    "yes",
    common=("reviewer", "min_severity"),
)
def review(
    flags: Flags,
    revisions: Range = None,
    staged: Staged = False,
    base: Base = None,
    patch: Patch = None,
    may_run: Annotated[
        bool, typer.Option("--exec", help="Prove findings with the reviewer's own tests. This runs the change's code.")
    ] = False,
    fix: Annotated[bool, typer.Option("--fix", help="Start a run that fixes the findings.")] = False,
    task: Annotated[
        str, typer.Option(metavar="TEXT", help="What the change is meant to do. Default: its commit messages.")
    ] = "",
    style: Format = Style.text,
    as_json: Json = False,
) -> None:
    """Have a model review your own change. Without --exec, none of the change's code is run.

    \b
    Examples:
      dietrich review               Your uncommitted change.
      dietrich review --base main   Your whole branch.
      dietrich review HEAD --fix    The last commit, and fix the findings.
    """
    repo = Repo.find(Path()) if patch else Repo.open()
    settings, _ = load_settings(repo, flags)
    content = targets.read_patch(patch) if patch else None
    target = None
    with suppress(trees.PatchRefused):
        target = targets.resolve(repo, revisions, staged, base, content) if repo else None
    is_empty = target and target.base == target.tree
    if settings.reviewer == "none" and not is_empty:
        raise UsageError("`reviewer` is set to none.", "Name one, as in `dietrich review --reviewer claude`.")
    if target:
        with Progress() as progress, open_project(flags, progress, repo, is_foreign=may_run) as project:
            for_fixing = creation.project_starting_from(project, target.tree) if fix else None
            policy = Policy("skip", "required", "always" if may_run else "never", review_status="red")
            verdict, _ = judge(project, target, policy, intent=Intent(task=task))
        if for_fixing and (findings := verdict.open_findings):
            verdict = project.ledger.outcome(start(for_fixing, **creation.to_fix(findings)))
        elif not verdict.files:
            verdict = verdict.with_notes("There is no change to review. For the last commit: `dietrich review HEAD`")
        commands = _next_commands(project, verdict, target.tree, target_words(revisions, staged, base, patch))
    elif may_run or fix:
        raise UsageError("--exec and --fix need the code that the patch applies to.", "Check out its base.")
    else:
        cancel = threading.Event()
        with Progress() as progress, exit_on_signals(cancel):
            caller = AgentCaller(settings, progress, cancel)
            verdict = review_bare_patch(repo, caller, patches.read(content or b""), Intent(task=task))
        commands = [] if verdict.status == "green" else [("After fix", typed_command())]
    conclude(verdict, as_json, style, settings.language, commands)


def _next_commands(project: Project, verdict: Verdict, tree: str, target: list[str]) -> Commands:
    if verdict.run or not verdict.files:  # The run of --fix, or a note, names the next command.
        return []
    if verdict.status == "green":
        return [("Next", shlex.join(["dietrich", "check", *target]))]
    if verdict.open_findings:
        with suppress(UsageError):  # A run cannot start from every target.
            creation.project_starting_from(project, tree)
            return [("Next", f"{typed_command()} --fix")]
    return [("After fix", typed_command())]


def dismiss(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="FINGERPRINT [REASON]",
            help="The code that the review shows beside a finding. Later reviews are told the reason.",
        ),
    ],
    undo: Annotated[bool, typer.Option("--undo", help="Show the finding again.")] = False,
) -> None:
    """Hide a reviewer's finding from now on."""
    fingerprints = list(takewhile(re.compile(r"[0-9a-f]{12}").fullmatch, words))
    rest = words[len(fingerprints) :]
    if not fingerprints or (rest and re.fullmatch(r"(?=.*\d)[0-9a-f]{6,}", rest[0])):
        raise UsageError(f"`{rest[0]}` is not a fingerprint.", "Give the twelve characters that the review shows.")
    ledger = ledger_anywhere(Repo.find(Path()))
    for fingerprint in fingerprints:
        if undo:
            ledger.undo_dismissal(fingerprint)
            print(f"{fingerprint} counts again. `dietrich review` will show it.")
        else:
            ledger.dismiss(fingerprint, " ".join(rest).strip())
            print(f"{fingerprint} is dismissed. `dietrich dismiss {fingerprint} --undo` brings it back.")
