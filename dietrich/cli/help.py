"""Explains the command line: `--help`, and the error for a wrong call.

The help has plain sections, because Typer's boxes cut off option names on a narrow terminal.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

from typer import TyperException
from typer.core import TyperCommand, TyperGroup

from dietrich.base.errors import UsageError

Row = tuple[str, str, str]
"""The section, the name and its help."""


def _parameters(parameters: list[Any]) -> Iterator[Row]:
    for parameter in parameters:
        if parameter.hidden:
            continue
        if parameter.param_type_name == "argument":
            yield "Arguments", parameter.metavar, parameter.help or ""
        else:
            names = ", ".join([*sorted(parameter.opts, key=len), *parameter.secondary_opts])
            section = parameter.rich_help_panel or "Options"
            yield section, names if parameter.is_flag else f"{names} {parameter.metavar}", parameter.help or ""


def _write(formatter: Any, rows: list[Row]) -> None:
    for section in dict.fromkeys(row[0] for row in rows):
        with formatter.section(section):
            formatter.write_dl([row[1:] for row in rows if row[0] == section], col_max=24)


def _first_sentence(words: str) -> str:
    return words.partition("\n")[0].partition(". ")[0].removesuffix(".") + "."


@contextmanager
def _pointing_to_help(ctx: Any) -> Iterator[None]:
    """Report Typer's complaint like any other wrong call."""
    try:
        yield
    except TyperException as error:
        cause = " ".join(error.format_message().replace("Value error, ", "").split())
        sentence = cause if cause.endswith((".", "?", "?)")) else f"{cause}."
        raise UsageError(sentence, f"`{ctx.command_path} --help` shows the usage.") from None


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Typer has no optional values. Here an option whose value is shown in brackets gets `auto` if it has none."""
        in_brackets = [option for option in self.params if (option.metavar or "").startswith("[")]
        optional = {name for option in in_brackets for name in option.opts}
        words = [
            f"{word}=auto" if word in optional and word.startswith("-") and following.startswith("-") else word
            for word, following in pairwise([*args, "-"])
        ]
        with _pointing_to_help(ctx):
            return super().parse_args(ctx, words)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [piece.replace("{", "").replace("}", "") for piece in super().collect_usage_pieces(ctx)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write(formatter, list(_parameters(self.get_params(ctx))))


class Group(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not args:  # Typer shows the help by raising an error.
            return super().parse_args(ctx, args)
        with _pointing_to_help(ctx):
            return super().parse_args(ctx, args)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        with _pointing_to_help(ctx):
            return super().resolve_command(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        commands: Any = self.commands
        rows = []
        for name, command in commands.items():
            rows.append((command.rich_help_panel or "Commands", name, _first_sentence(command.help)))
        _write(formatter, [*rows, *_parameters(self.get_params(ctx))])
