"""A command's last word, and its exit code."""

import sys
from contextlib import suppress
from enum import StrEnum
from typing import NoReturn, TextIO

import typer

from dietrich.base.errors import DietrichError
from dietrich.model.run import RunRecord
from dietrich.model.verdict import Verdict
from dietrich.report import json_output, terminal
from dietrich.report.language import is_german
from dietrich.report.printer import Printer


class Style(StrEnum):
    text = "text"
    json = "json"
    markdown = "markdown"
    sarif = "sarif"
    github = "github"
    code_quality = "gitlab-codequality"


def conclude(verdict: Verdict, as_json: bool, style: Style = Style.text, german: bool = False) -> NoReturn:
    present(verdict, as_json, style, german=german)
    raise typer.Exit(verdict.exit_code)


def say(words: str, case: RunRecord | None, as_json: bool, **more: object) -> None:
    """The answer of a command that judges nothing."""
    if as_json:
        print(json_output.dumps((case.outcome().model_dump() if case else {}) | more))
    else:
        Printer(sys.stdout).line(words)


def conclude_run(case: RunRecord, as_json: bool) -> NoReturn:
    present(verdict := case.outcome(), as_json, german=is_german(case.settings.language, case.task))
    if case.settings.grudge and not (as_json or case.serious or verdict.status == "inconclusive"):
        from dietrich.voice import grudge

        with suppress(DietrichError):
            if not grudge.is_out_of_place(case.task) and case.state == "ended" and (words := grudge.last_word()):
                Printer(sys.stdout).line(f"\n{words}", "dim")
    raise typer.Exit(verdict.exit_code)


def lenient(verdict: Verdict, strict: bool) -> int:
    """The hook and the bot judge people's work, so they stop only on red."""
    return verdict.exit_code if strict or verdict.status == "red" else 0


def present(
    verdict: Verdict,
    as_json: bool = False,
    style: Style = Style.text,
    stream: TextIO | None = None,
    german: bool = False,
) -> None:
    if as_json or style == Style.json:
        print(json_output.dumps(verdict.model_dump()))
    elif style != Style.text:
        from dietrich.report.formats import FORMATS

        print(FORMATS[style](verdict))
    else:
        if verdict.run and sys.stderr.isatty():
            print(file=sys.stderr)
        terminal.verdict(Printer(stream or sys.stdout), verdict, german=german)
