"""Prints a command's result in the form that was asked for, and gives its exit code."""

import shlex
import sys
from enum import StrEnum
from typing import NoReturn, TextIO

import typer

from dietrich.model.run import RunRecord
from dietrich.model.verdict import Verdict
from dietrich.report import json_output, summary, terminal
from dietrich.report.printer import Printer

NEW_RUN = 'dietrich "your task"'


class Style(StrEnum):
    text = "text"
    json = "json"
    markdown = "markdown"
    sarif = "sarif"
    github = "github"
    code_quality = "gitlab-codequality"


def conclude(
    verdict: Verdict,
    as_json: bool,
    style: Style = Style.text,
    language: str | None = None,
    commands: terminal.Commands = (),
) -> NoReturn:
    """Print the verdict, and exit with its code. `commands` are for a person, so no other format has them."""
    present(verdict, as_json, style, language=language)
    if style == Style.text and not as_json:
        terminal.print_commands(Printer(sys.stdout), commands)
    raise typer.Exit(verdict.exit_code)


def say(words: str, record: RunRecord | None, as_json: bool, then: str | None = None, **more: object) -> None:
    """Print the answer of a command that judges nothing, and `then` as the command to type next.

    As JSON, the answer is the run's state with the further fields.
    """
    if as_json:
        print(json_output.dumps((record.outcome().model_dump() if record else {}) | more))
        return
    Printer(sys.stdout).line(words)
    if then:
        suggest(then)


def suggest(command: str) -> None:
    """Name the command to type next. It goes to stderr, so that a pipe gets only the answer."""
    sys.stdout.flush()
    Printer(sys.stderr).command(command, "Next: ")


def typed_command() -> str:
    """Return the command line of this call, to suggest it again."""
    return shlex.join(["dietrich", *sys.argv[1:]])


def present(
    verdict: Verdict,
    as_json: bool = False,
    style: Style = Style.text,
    stream: TextIO | None = None,
    language: str | None = None,
    brief: bool = False,
) -> None:
    if as_json or style == Style.json:
        print(json_output.dumps(verdict.model_dump()))
    elif style != Style.text:
        from dietrich.report.formats import FORMATS

        print(FORMATS[style](verdict))
    else:
        if verdict.run and sys.stderr.isatty():
            print(file=sys.stderr)
        printer = Printer(stream or sys.stdout)
        if brief:
            summary.verdict(printer, verdict, language)
        else:
            terminal.verdict(printer, verdict, language=language)
        terminal.print_commands(printer, terminal.next_commands(verdict))


def command_to_follow(record: RunRecord) -> str | None:
    """Return the command for a run that is at work or on the board, and None for any other."""
    if record.state == "queued" and record.kind == "card":
        return "dietrich board work"
    was_detached = record.state == "queued" and (record.amends or not record.job)  # It is about to start.
    return f"dietrich log -f {record.number}" if was_detached or record.state == "running" else None


def command_to_look_at(record: RunRecord) -> str:
    return command_to_follow(record) or f"dietrich show {record.number}"
