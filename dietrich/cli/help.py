"""Prints `--help` in plain sections, because Typer's boxes cut off option names on a narrow terminal."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from typer.core import TyperCommand, TyperGroup

Row = tuple[str, str, str]
"""The section, the name and its help."""


def _parameters(parameters: list[Any]) -> Iterator[Row]:
    for one in (one for one in parameters if not one.hidden):
        if one.param_type_name == "argument":
            yield "Arguments", one.metavar, one.help or ""
        else:
            names = ", ".join([*sorted(one.opts, key=len), *one.secondary_opts])
            section = one.rich_help_panel or "Options"
            yield section, names if one.is_flag else f"{names} {one.metavar}", one.help or ""


def _write(formatter: Any, rows: list[Row]) -> None:
    for section in dict.fromkeys(row[0] for row in rows):
        with formatter.section(section):
            formatter.write_dl([row[1:] for row in rows if row[0] == section], col_max=24)


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Typer has no optional values. Here an option whose value is shown in brackets gets `auto` if it has none."""
        optional = {name for one in self.params if (one.metavar or "").startswith("[") for name in one.opts}
        words = [
            f"{word}=auto" if word in optional and word.startswith("-") and following.startswith("-") else word
            for word, following in pairwise([*args, "-"])
        ]
        return super().parse_args(ctx, words)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [piece.replace("{", "").replace("}", "") for piece in super().collect_usage_pieces(ctx)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write(formatter, list(_parameters(self.get_params(ctx))))


class Group(TyperGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        commands: Any = self.commands
        rows = [(commands[name].rich_help_panel or "Commands", name, commands[name].help) for name in commands]
        _write(formatter, [*rows, *_parameters(self.get_params(ctx))])
