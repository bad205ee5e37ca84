"""Starts Dietrich. Only the module of the command that was typed is imported, so that a hook starts quickly."""

import atexit
import errno
import os
import shlex
import sys
from gc import freeze, set_threshold
from importlib import import_module
from importlib.util import find_spec
from itertools import pairwise, takewhile
from typing import TYPE_CHECKING, Annotated, NoReturn

from dietrich.base.errors import DietrichError, Inconclusive, UsageError, nearest, own_fault

if TYPE_CHECKING:
    import typer

# This maps each section of --help to its commands, and each command to its module.
PANELS = {
    "Every day": {
        "run": "cli.work",
        "check": "cli.check",
        "review": "cli.review",
        "status": "cli.status",
        "amend": "cli.work",
        "pr": "cli.pr",
        "follow": "cli.pr",
    },
    "Getting started": dict.fromkeys(["demo", "doctor", "init"], "cli.setup"),
    "After a run": dict.fromkeys(["show", "diff", "log"], "cli.runs")
    | {"resume": "cli.work"}
    | dict.fromkeys(["accept", "discard", "undo"], "cli.controls"),
    "Long runs and many tasks": dict.fromkeys(["pause", "steer", "subgoal"], "cli.controls") | {"board": "cli.board"},
    "Hooks, CI and other agents": {
        "ci": "bot.commands",
        "respond": "bot.orders.commands",
        "mcp": "mcp.commands",
        "hook": "hook.commands",
        "skill": "cli.setup",
    },
    "Settings and upkeep": {
        "config": "cli.setup",
        "brief": "cli.work",
        "dismiss": "cli.review",
        "stats": "cli.stats",
        "gc": "cli.controls",
    }
    | dict.fromkeys(["memory", "soul", "grudge"], "cli.voice"),
}
COMMANDS = {name: (module, panel) for panel, commands in PANELS.items() for name, module in commands.items()}
INTERRUPTED = 130
_REMEDIES: dict[int | None, str] = {
    **dict.fromkeys([errno.ENOSPC, errno.EDQUOT], "Free some disk space, and try again."),
    **dict.fromkeys([errno.EACCES, errno.EPERM, errno.EROFS], "Check your permissions there, and try again."),
}


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"dietrich {version('dietrich')}")
        sys.exit(0)


def _root(version: bool = False) -> None:
    """Dietrich delegates your task to a coding agent, runs the tests himself, and commits only if they pass.

    \b
    Examples:
      dietrich "fix the failing test"   Start a run. `run` may be left out.
      dietrich check                    Test your own uncommitted change.
      dietrich run --help               Show a command's options.
    """


def application(only: str | None = None) -> "typer.Typer":
    import typer

    from dietrich.cli.help import Command, Group

    option = typer.Option("--version", callback=_version, help="Show the version.")
    _root.__annotations__["version"] = Annotated[bool, option]
    app = typer.Typer(
        callback=_root,
        cls=Group,
        rich_markup_mode=None,
        no_args_is_help=True,
        add_completion=not only,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in [only] if only else COMMANDS:
        module, panel = COMMANDS[name]
        command = getattr(import_module(f"dietrich.{module}"), name)
        if isinstance(command, typer.Typer):
            for inner in command.registered_commands:
                inner.cls = Command
            app.add_typer(command, name=name, cls=Group, rich_help_panel=panel)
        else:
            app.command(name, cls=Command, rich_help_panel=panel)(command)
    return app


def _expand_shorthand(words: list[str]) -> list[str]:
    """Return the full command line. A single word is never taken for a task, because it may be a misspelt command."""
    if words[:1] == ["help"] and set(words[1:2]) <= COMMANDS.keys():
        return [*words[1:], "--help"]
    if words == ["version"]:
        return ["--version"]
    if words[:1] == ["--json"] and set(words[1:2]) & COMMANDS.keys():
        return [*words[1:], "--json"]
    if not words or words[0] in COMMANDS:
        return words
    starts_with_option = words[0].startswith("-")
    possible_tasks = words if starts_with_option else words[:1]
    has_task = any(len(word.split()) > 1 or word.partition("=")[0] == "--issue" for word in possible_tasks)
    if has_task and not _names_a_command(words):
        return ["run", *words]
    if starts_with_option:
        return words
    task = list(takewhile(lambda word: not word.startswith("-"), words))
    example = shlex.quote(" ".join(task) if len(task) > 1 else "fix the failing test")
    in_quotes = f"A task goes in quotes, as in `dietrich {example}`."
    remedy = in_quotes if len(task) > 2 else nearest(words[0], list(COMMANDS), in_quotes)
    raise UsageError(f"There is no command `{words[0]}`.", remedy)


def _names_a_command(words: list[str]) -> bool:
    """The value of an option of `run` may be spelt like a command, as in `--only config`."""
    if not COMMANDS.keys() & words:
        return False
    from typer.main import get_command

    run = get_command(application("run")).commands["run"]  # type: ignore[attr-defined]
    with_value = {name for option in run.params if not getattr(option, "is_flag", True) for name in option.opts}
    return any(word in COMMANDS and before not in with_value for before, word in pairwise(words))


def main() -> None:
    # A hook run is mostly imports, so garbage collection only slows it down.
    set_threshold(200_000)
    atexit.register(freeze)
    words = sys.argv[1:]
    if sys.getfilesystemencoding() == "ascii":  # Other characters could not be passed to a child process.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", "-P", "-m", "dietrich", *words])
    if words[:3] == ["hook", "run", "stop"] and not {"-h", "--help"} & set(words):
        from dietrich.hook.stop.protocol import respond

        respond(words[3:])
        sys.exit(0)
    as_json = bool({"--json", "--format=json"} & {*words, *map("=".join, pairwise(words))})
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        if not find_spec("fcntl"):
            remedy = "Use WSL: run `wsl --install`, and install Dietrich, git and your coding agent inside it."
            raise Inconclusive("Dietrich does not run on Windows itself.", remedy)
        words = _expand_shorthand(words)
        _dispatch(words)
    except DietrichError as error:
        _fail(error, as_json)
    except OSError as error:
        file = f": {error.filename}" if error.filename else ""
        cause = f"{error.strerror or error}{file}."
        _fail(Inconclusive(cause, _REMEDIES.get(error.errno, "Fix that and try again.")), as_json)
    except Exception as error:  # Python would exit with 1, which means "red".
        _fail(own_fault(error, "the lines below"), as_json)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except SystemExit as request:
        if request.code == UsageError.exit_code and as_json:  # Typer has printed the reason on stderr.
            cause = getattr(request.__context__, "format_message", lambda: "The arguments are invalid.")()
            command = words[0] if words[0] in COMMANDS else "COMMAND"
            _fail(UsageError(cause, f"`dietrich {command} --help` shows the usage."), as_json=True)
        raise


def _dispatch(words: list[str]) -> None:
    if words == ["--version"]:
        _version(asked=True)
    command = words[0] if words and words[0] in COMMANDS else None
    from dietrich.checkouts import leftovers

    app = application(command)
    with leftovers.marking():
        app(words, prog_name="dietrich")


def _fail(error: DietrichError, as_json: bool) -> NoReturn:
    from dietrich.report import json_output
    from dietrich.report.printer import Printer

    try:
        printer = Printer(sys.stderr)
        printer.line(str(error), lead="dietrich: ", lead_style="red")
        if isinstance(error, Inconclusive) and error.detail:
            printer.quote(error.detail)
        if as_json:
            print(json_output.of_error(error), flush=True)
    except OSError:  # The pipe is closed, or the disk is full.
        os._exit(error.exit_code)
    sys.exit(error.exit_code)


if __name__ == "__main__":
    main()
