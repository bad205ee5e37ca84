"""The commands that set Dietrich up: `demo`, `doctor`, `init`, `config` and `skill`."""

import json
import os
import shlex
import sys
import threading
from pathlib import Path
from typing import Annotated, Literal

import typer

from dietrich.base.errors import Inconclusive
from dietrich.base.signals import cancel_on_signals
from dietrich.cli.work import start
from dietrich.config.flags import RUN_SETTINGS, SANDBOX, Flags, Json, with_settings
from dietrich.git import Repo
from dietrich.project import anywhere, load_settings, open_project
from dietrich.report import json_output
from dietrich.report.output import NEW_RUN, conclude, say, suggest, typed_command
from dietrich.report.printer import Printer
from dietrich.report.progress import Progress
from dietrich.setup import ci
from dietrich.setup import demo as demo_setup
from dietrich.setup.doctor import describe_voice, diagnose
from dietrich.setup.init import write_settings
from dietrich.setup.skill import install as install_skill
from dietrich.setup.trial_calls import try_roles

# The keys are those of the JSON. `foreign` says that the agent may safely review a stranger's change.
ABILITIES = {
    "read_only": "read-only mode",
    "resume": "resume",
    "steer": "steering",
    "cost": "reports cost",
    "foreign": "review",
}
skill = typer.Typer(help="Teach Claude Code, Codex or Hermes to call Dietrich.", no_args_is_help=True)


@with_settings("agent")
def demo(flags: Flags, as_json: Json = False) -> None:
    """Watch a run on a sample repository, with no account needed."""
    folder = demo_setup.enter_repository()
    printer = Printer(sys.stderr)
    printer.line(f"A small old repository is in {folder}.", "dim")
    if not flags.get("agent"):
        printer.line("The agent is scripted, and no model is called. Git, the tests and the verdicts are real.", "dim")
    printer.line(f'$ dietrich "{demo_setup.TASK}"', "bold")
    project = open_project(demo_setup.run_settings(flags.get("agent")))
    verdict = project.ledger.outcome(start(project, demo_setup.TASK))
    conclude(verdict.but(next=f"cd {shlex.quote(str(folder))} && {verdict.next}"), as_json)


@with_settings("agent", "planner", "reviewer", "agent_command", "test", "test_timeout", "profile", *SANDBOX)
def doctor(
    flags: Flags,
    tries: Annotated[
        bool, typer.Option("--try", help="Make one tiny real call in each role. It costs a little.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Check that git, an agent and your tests are ready. It says how to fix each fault."""
    with Progress(quiet=True) as progress:
        diagnosis = diagnose(flags, progress)
    if tries and diagnosis.agents:
        Printer(sys.stderr).line("Making one tiny real call in each role. That costs a little.")
        with cancel_on_signals(cancel := threading.Event()), Progress() as progress:
            diagnosis.checks.extend(try_roles(anywhere(flags)[1], progress, cancel))
    agents = diagnosis.agents
    abilities = {name: {key: getattr(agent.abilities, key) for key in ABILITIES} for name, agent in agents.items()}
    if as_json:
        checks = [check._asdict() for check in diagnosis.checks]
        print(json_output.dumps({"healthy": diagnosis.healthy, "checks": checks, "agents": abilities}))
    else:
        printer = Printer(sys.stdout)
        printer.table(
            [[check.state, check.topic, f"{check.found}\n{check.remedy}".strip()] for check in diagnosis.checks]
        )
        if installed := [name for name, agent in agents.items() if agent.is_installed]:
            rows = [[name, *("yes" if can else "no" for can in abilities[name].values())] for name in installed]
            printer.line()
            printer.table([["Agent", *ABILITIES.values()], *rows])
        printer.line()
        printer.line("Ready." if diagnosis.healthy else "Fix each fault. One working agent is enough.", "bold")
        suggest(NEW_RUN if diagnosis.healthy else typed_command())
    raise typer.Exit(0 if diagnosis.healthy else Inconclusive.exit_code)


@with_settings("test", "test_timeout", "carry", "setup", "sandbox")
def init(
    flags: Flags,
    forge: Annotated[
        Literal["auto", "github", "gitlab", "gitea"] | None,
        typer.Option(
            "--ci", metavar="[FORGE]", help="Write CI jobs for github, gitlab or gitea. Default: your remote's."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Write .dietrich.toml, or with --ci the CI jobs. It finds and tries the project's commands."""
    if forge:
        project = open_project(flags)
        written = ci.write(project, None if forge == "auto" else forge)
        message = "\n".join([*(f"Wrote {name}." for name in written.files), *written.notes])
        including = [ci.gitlab_pipeline.MAIN_FILE] if written.forge == "gitlab" else []
        files = [project.repo.root / name for name in dict.fromkeys([*written.files, *including])]
        commit = _command_to_commit(files, "Run Dietrich in CI")
        say(message, None, as_json, commit, files=written.files, forge=written.forge, notes=written.notes)
        return
    with Progress() as progress, open_project(flags, progress) as project:
        file, content = write_settings(project)
    say(f"Wrote {file}:", None, as_json, file=str(file), text=content)
    if not as_json:
        Printer(sys.stdout).quote(content)
        suggest(_command_to_commit([file], "Add settings for Dietrich"))


def _command_to_commit(files: list[Path], message: str) -> str:
    """The command commits only these files, whatever else is staged."""
    paths = shlex.join(os.path.relpath(file) for file in files)
    return f'git add {paths} && git commit -m "{message}" {paths}'


@with_settings(*RUN_SETTINGS)
def config(flags: Flags, as_json: Json = False) -> None:
    """Show each setting, and where it comes from."""
    repo = Repo.find(Path())
    settings, origins = load_settings(repo, flags)
    voice = describe_voice(repo, settings)  # This names the SOUL.md and the memory in use.
    values = settings.without_secrets().model_dump(by_alias=True)
    rows = {}
    for key, value in values.items():
        rows[key] = {"value": value, "source": origins.get(key.replace("-", "_"), "default")}
    if as_json:
        print(json_output.dumps({"settings": rows, "voice": voice}))
        return
    shown = {key: "-" if value is None else json.dumps(value, ensure_ascii=False) for key, value in values.items()}
    Printer(sys.stdout).table([[key, f"{shown[key]}  ({row['source']})"] for key, row in rows.items()])
    Printer(sys.stdout).line(f"\nVoice: {voice}")


@skill.command("install")
def install(
    host: Annotated[
        Literal["hermes", "claude", "codex"], typer.Argument(metavar="HOST", help="hermes, claude or codex.")
    ],
) -> None:
    """Install a SKILL.md that tells the host to delegate coding tasks to Dietrich, and to review the result."""
    print(f"Wrote {install_skill(host)}.")
    print(f'Start a new session of `{host}`, and say: "Have Dietrich fix the failing test."')
