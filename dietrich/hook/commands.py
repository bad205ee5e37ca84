"""The commands under `dietrich hook`."""

import os
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, get_args

import typer

from dietrich.base import text
from dietrich.base.errors import DietrichError, Inconclusive, UsageError
from dietrich.config.flags import Flags, Json, with_settings
from dietrich.git import Repo
from dietrich.git.targets import Target
from dietrich.hook import TRIAL, Name, pending, trial
from dietrich.hook.install import Hook
from dietrich.hook.stop import commands as stop
from dietrich.hook.stop.hosts import HostName
from dietrich.hook.stop.protocol import respond
from dietrich.judge import Policy, judge
from dietrich.model.blame import exit_code_for_people
from dietrich.model.events import Emit
from dietrich.model.verdict import Verdict
from dietrich.project import Project, open_project
from dietrich.report import json_output
from dietrich.report.output import present, say, suggest
from dietrich.report.printer import Printer
from dietrich.report.progress import Progress
from dietrich.report.terminal import variables_for_flags

hook = typer.Typer(help="Check each commit, each push, or each turn of your agent.", no_args_is_help=True)
HELP = "pre-commit, pre-push, post-commit or stop."
AnyName = Literal[Name, "stop"]
HookArgument = Annotated[AnyName, typer.Argument(metavar="NAME", help=HELP)]
HostOption = Annotated[
    HostName | None, typer.Option("--for", metavar="AGENT", help="The agent of the stop hook: claude or codex.")
]


def _refuse_host(name: Name, host: HostName | None) -> None:
    if host:
        raise UsageError(f"--for is for the stop hook, and {name} is git's.", f"Write `stop --for {host}`.")


def _how_to_skip(name: Name) -> str:
    return f"To skip it once: DIETRICH_SKIP=1 git {name.partition('-')[2]} ..."


def _open(flags: Flags, emit: Emit) -> Project:
    """Open the project with the hooks' own test command, if it has one."""
    project = open_project(flags, emit)
    return replace(project, settings=project.settings.but(test=project.settings.hook.test or project.settings.test))


@hook.command("install")
@with_settings("strict")
def install(flags: Flags, name: HookArgument = "pre-push", host: HostOption = None) -> None:
    """Install a hook. A hook that is already there keeps running."""
    printer = Printer(sys.stdout)
    with Progress(quiet=True) as progress, _open(flags, progress) as project:
        if name == "stop":
            stop.install(project.repo, host, strict=bool(flags))
            words, then = _about_the_tests(project, then=str(host))
            progress.clear()
            say(words, None, as_json=False, then=then)
            return
        _refuse_host(name, host)
        git_hook = Hook(project.repo, name)
        if (manager := git_hook.manager()) and not git_hook.is_named_by(manager):
            print(manager.instructions)
            suggest(f"dietrich hook status {name}")
            return
        printer.line("The hook manager's settings name Dietrich." if manager else git_hook.install(strict=bool(flags)))
        if fault := trial.fault(git_hook):
            raise Inconclusive(f"git does not run Dietrich's {name} hook here.", fault)
        printer.line("In a trial, git ran it.")
        if name != "post-commit" and not project.settings.strict:
            printer.line("Only red stops you. With --strict, every verdict but green does.")
        printer.line(_how_to_skip(name))
        if name == "post-commit":
            printer.line("Each commit is reviewed in the background; see `dietrich status`.")
            suggest("git commit")
            return
        words, then = _about_the_tests(project, then="dietrich check")
    say(words, None, as_json=False, then=then)


def _about_the_tests(project: Project, then: str) -> tuple[str, str]:
    """Return a sentence on the hook's tests, and the next command. That is `then` if the tests can run."""
    try:
        head = project.repo.head()
        main = project.base(head, project.repo.tree_of(head)).baselines()[0]
        if main.fault:
            raise main.fault
    except DietrichError as error:
        return f"For now it lets everything through. {error}", "dietrich doctor"
    result = main.result
    words = f"`{result.command}` takes {result.seconds:.1f} s, and is not run again for the same files."
    if result.seconds > 10:
        words += " `hook.test` in .dietrich.toml names a quicker command for the hooks."
    return words, then


@hook.command("uninstall")
def uninstall(name: HookArgument = "pre-push", host: HostOption = None) -> None:
    """Remove a hook, and bring back what was there."""
    if name == "stop":
        stop.uninstall(host)
        return
    _refuse_host(name, host)
    repo = Repo.open()
    print(f"Removed Dietrich's {name} hook." if Hook(repo, name).uninstall() else f"Dietrich had no {name} hook here.")
    if others := [other for other in get_args(Name) if Hook(repo, other).is_written()]:
        print(f"Still installed: {', '.join(others)}.")
    suggest("dietrich hook status")


@hook.command("status")
def status(
    name: Annotated[AnyName | None, typer.Argument(metavar="NAME", help=HELP)] = None, as_json: Json = False
) -> None:
    """Show which hooks really run."""
    repo = Repo.open()
    states: dict[str, bool] = {}
    faults: dict[str, str] = {}
    for git_hook in (Hook(repo, each) for each in get_args(Name) if name in (None, each)):
        is_set_up = git_hook.is_named_by(manager) if (manager := git_hook.manager()) else git_hook.is_written()
        if is_set_up and (fault := trial.fault(git_hook)):
            faults[git_hook.name] = fault
        states[git_hook.name] = is_set_up and git_hook.name not in faults
    agents, stop_fault = stop.status(repo) if name in (None, "stop") else ([], "")
    if agents or stop_fault or name == "stop":
        states["stop"] = bool(agents)
        faults |= {"stop": stop_fault} if stop_fault else {}
    if as_json:
        print(json_output.dumps({"hooks": states, "faults": faults, "stop_for": agents}))
        return
    words = {each: "installed" if is_on else "not installed" for each, is_on in states.items()}
    words |= {each: f"does not run\n{fault}" for each, fault in faults.items()}
    if agents:
        words["stop"] = f"installed for {' and '.join(agents)}\n{stop_fault}".strip()
    elif not name:
        words.setdefault("stop", "not installed")
    Printer(sys.stdout).table([list(row) for row in words.items()])
    if not any(states.values()) and not faults:
        suggest(f"dietrich hook install {name or 'pre-push'}{' --for claude' if name == 'stop' else ''}")


@hook.command("run")
@with_settings("strict")
def run(
    flags: Flags,
    name: HookArgument,
    arguments: Annotated[list[str] | None, typer.Argument(metavar="ARGS", help="What git gave the hook.")] = None,
    host: HostOption = None,
) -> None:
    """Do what the hook does. Hook managers and agents call this."""
    if name == "stop":  # It gets here only if an option comes first. Otherwise `main` takes a quicker way.
        respond([*(["--strict"] if flags else []), *(["--for", host] if host else []), *(arguments or [])])
        return
    _refuse_host(name, host)
    if os.environ.get("DIETRICH_LANDING") or os.environ.get("DIETRICH_SKIP"):
        return
    pending.leave_pre_commits_environment()
    printer = Printer(sys.stderr)
    first_argument = arguments[0] if arguments else ""
    if report := os.environ.get(TRIAL):
        text.replace_file(Path(report), str(len(list(pending.changes(Repo.open(), name, first_argument)))))
        raise typer.Exit(1)  # The trial also shows that a refusal reaches git.
    strict = bool(flags)
    try:
        with Progress(quiet=True) as progress, _open(flags, progress) as project:
            strict = project.settings.strict
            if name == "post-commit":
                from dietrich.hook.background import review_commit  # The other hooks do without httpx.

                review_commit(project, first_argument)
                return
            codes = _check_all(project, pending.changes(project.repo, name, first_argument), progress)
    except Exception as error:  # Only a red gate may stop a person's work, and no fault of ours.
        if strict:
            raise
        cause = str(error) if isinstance(error, DietrichError) else repr(error)
        printer.line(f"{cause} Nothing was checked.", lead="dietrich: ", lead_style="inconclusive")
        return
    if code := min(filter(None, codes), default=0):
        printer.line(f"Dietrich stopped this {name.partition('-')[2]}. {_how_to_skip(name)}", "bold")
        raise typer.Exit(code)


def _check_all(project: Project, changes: Iterable[tuple[str, list[Target]]], progress: Progress) -> list[int]:
    """Judge each change and print its verdict. Return the exit codes."""
    settings = project.settings
    policy = Policy.for_people(settings, review=settings.hook.review)
    codes = []
    for ref, targets in changes:
        verdict = pending.judge_against_each(
            targets,
            judge=lambda target: judge(project, target, policy)[0],
            stops=lambda verdict: bool(exit_code_for_people(verdict, settings.strict)),
        )
        codes.append(exit_code_for_people(verdict, settings.strict))
        progress.clear()
        _present(verdict, ref, stops=bool(codes[-1]))
    return codes


def _present(verdict: Verdict, ref: str, stops: bool) -> None:
    """A green verdict without findings takes one line."""
    printer = Printer(sys.stderr)
    if verdict.findings:
        printer.line(f"Dietrich on {ref or 'this commit'}:", "dim")
        present(verdict, stream=sys.stderr)
        if stops and (variables := variables_for_flags(verdict)):
            printer.line(f"A hook takes no flags. In their place, put `{' '.join(variables)}` before `git`.")
    else:
        lead = f"dietrich: {ref} green  " if ref else "dietrich: green  "
        printer.line(" ".join([*verdict.evidence[:1], *verdict.not_checked]), lead=lead, lead_style="green")
    if verdict.blocking and not stops:
        printer.line("That does not stop you, unless the hook is installed with --strict.", "bold")
