"""`dietrich hook`."""

import os
import sys
from typing import Annotated, get_args

import typer

from dietrich.base.errors import DietrichError
from dietrich.config.flags import Flags, Json, with_settings
from dietrich.git import Repo
from dietrich.git.targets import Target
from dietrich.hook import Name, pending
from dietrich.hook.install import Hook
from dietrich.judge.gate import run_gate
from dietrich.model.contract import Contract
from dietrich.model.verdict import Verdict
from dietrich.project import Here
from dietrich.report import json_output
from dietrich.report.output import lenient, present
from dietrich.report.printer import Printer
from dietrich.report.progress import Progress
from dietrich.run.detach import detach

hook = typer.Typer(help="Have git ask the gate before a commit or a push.", no_args_is_help=True)
HELP = "pre-commit, pre-push or post-commit."
Which = Annotated[Name, typer.Argument(metavar="NAME", help=HELP)]


def _skipping(name: Name) -> str:
    return f"To skip it once: DIETRICH_SKIP=1 git {name.partition('-')[2]} ..."


def _here(flags: Flags) -> Here:
    here = Here.open(flags)
    here.settings = here.settings.model_copy(update={"test": here.settings.hook.test or here.settings.test})
    return here


@hook.command("install")
@with_settings("strict")
def install(flags: Flags, name: Which = "pre-push") -> None:
    """Install a hook. One that is there keeps running."""
    here = _here({})
    printer = Printer(sys.stdout)
    if manager := (one := Hook(here.repo, name)).manager():
        print(manager[0])
        return
    printer.line(one.install(bool(flags)))
    if name != "post-commit" and not (flags or here.settings.strict):
        printer.line("Only red stops you. With --strict, all but green does.")
    printer.line(_skipping(name))
    printer.line(
        "Each commit is reviewed in the background; see `dietrich status`." if name == "post-commit" else _timing(here)
    )


def _timing(here: Here) -> str:
    try:
        result = here.baseline().result
    except DietrichError as refusal:
        return f"For now it lets everything through. {refusal}"
    advice = " `hook.test` in .dietrich.toml names a quicker command for the hooks." if result.seconds > 10 else ""
    return f"`{result.command}` takes {result.seconds:.1f} s, and is not run again for the same files.{advice}"


@hook.command("uninstall")
def uninstall(name: Which = "pre-push") -> None:
    """Remove a hook, and bring back what was there."""
    repo = Repo.open()
    removed = Hook(repo, name).uninstall()
    others = [one for one in get_args(Name) if Hook(repo, one).is_installed()]
    print(f"Removed Dietrich's {name} hook." if removed else f"Dietrich had no {name} hook here.")
    print(f"Still installed: {', '.join(others)}.\n" if others else "", end="")


@hook.command("status")
def status(
    name: Annotated[Name | None, typer.Argument(metavar="NAME", help=HELP)] = None, as_json: Json = False
) -> None:
    """Show which hooks are installed."""
    repo = Repo.open()
    hooks = [Hook(repo, one) for one in ([name] if name else get_args(Name))]
    states = {one.name: one.is_installed() or (one.manager() or ("", False))[1] for one in hooks}
    if as_json:
        print(json_output.dumps({"hooks": states}))
    else:
        Printer(sys.stdout).table([[one, "installed" if on else "not installed"] for one, on in states.items()])


@hook.command("run")
@with_settings("strict")
def run(
    flags: Flags,
    name: Annotated[Name, typer.Argument(metavar="NAME", help=HELP)],
    arguments: Annotated[list[str] | None, typer.Argument(metavar="ARGS", help="What git gave the hook.")] = None,
) -> None:
    """Do what the hook does. For hook managers."""
    if os.environ.get("DIETRICH_LANDING") or os.environ.get("DIETRICH_SKIP"):
        return
    pending.leave_pre_commits_environment()
    printer = Printer(sys.stderr)
    first = next(iter(arguments or []), "")
    try:
        here = _here(flags)
        flags["strict"] = here.settings.strict
        if name == "post-commit":
            _after_commit(here, first)
            return
        lines = [] if name == "pre-commit" or sys.stdin.isatty() else sys.stdin.read().splitlines()
        found = (
            [("", pending.committing(here.repo))] if name == "pre-commit" else pending.pushing(here.repo, first, lines)
        )
        codes = [_judge(here, printer, ref, target) for ref, target in found]
    except Exception as error:  # people's work is stopped only by a red gate, and by no fault of ours
        if flags.get("strict"):
            raise
        printer.line(
            f"{error if isinstance(error, DietrichError) else repr(error)} Nothing was checked.",
            lead="dietrich: ",
            lead_style="inconclusive",
        )
        return
    if code := min(filter(None, codes), default=0):
        printer.line(f"Dietrich stopped this {name.partition('-')[2]}. {_skipping(name)}", "bold")
        raise typer.Exit(code)


def _judge(here: Here, printer: Printer, ref: str, target: Target) -> int:
    settings = here.settings
    with Progress(quiet=True) as progress, here.workspace(target.parent, target.base, progress) as workspace:
        verdict: Verdict = run_gate(workspace, target.base, target.tree, Contract()).verdict
        if settings.hook.review:
            from dietrich import judge
            from dietrich.agents.caller import AgentCaller

            verdict = judge.for_people(
                workspace, target.base, target.tree, verdict, AgentCaller(settings.budget, progress)
            )
    if verdict.findings:
        printer.line(f"Dietrich on {ref or 'this commit'}:", "dim")
        present(verdict, stream=sys.stderr)
    else:
        lead = f"dietrich: {ref} green  " if ref else "dietrich: green  "
        printer.line(" ".join([*verdict.evidence[:1], *verdict.not_checked]), lead=lead, lead_style="green")
    if verdict.blocking and not lenient(verdict, settings.strict):
        printer.line("That does not stop you: only red does, unless the hook is installed with --strict.", "bold")
    return lenient(verdict, settings.strict)


def _after_commit(here: Here, commit: str) -> None:
    """A hook manager names no commit and waits, so then this starts itself again."""
    if commit:
        from dietrich.git import targets
        from dietrich.hook.background import review_commit

        review_commit(here.repo, here.ledger, here.settings, here.folder, targets.commit(here.repo, commit))
    elif here.repo.operation() not in ("rebase", "am"):
        detach("hook", "run", "post-commit", here.repo.head() or "HEAD")
