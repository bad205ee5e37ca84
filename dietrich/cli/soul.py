"""`dietrich soul`."""

import sys
from pathlib import Path

import typer

from dietrich.base import folders, text
from dietrich.base.errors import UsageError
from dietrich.cli.editor import edit
from dietrich.config.flags import Flags, Json, with_settings
from dietrich.project import anywhere
from dietrich.report.output import say, suggest
from dietrich.report.printer import Printer
from dietrich.voice import soul as souls

soul = typer.Typer(help="Show, edit or check the SOUL.md that sets Dietrich's tone.", no_args_is_help=True)


def _soul(flags: Flags) -> souls.Soul:
    repo, settings = anywhere(flags)
    return souls.find(settings, repo.root if repo else None)


@soul.command("show")
@with_settings("soul", "profile", "personality")
def show_soul(flags: Flags, as_json: Json = False) -> None:
    """Print the SOUL.md that is in use."""
    found = _soul(flags)
    Printer(sys.stderr).line(found.warning or f"From {found.file}:", "dim")
    say(f"{found.words}\n\n{found.overlay}".strip(), None, as_json, file=str(found.file), text=found.words)


@soul.command("edit")
@with_settings("soul", "profile")
def edit_soul(flags: Flags) -> None:
    """Edit your own SOUL.md. If you have none, it starts as a copy of the one in use."""
    _, settings = anywhere(flags)
    file = Path(settings.soul).expanduser() if settings.soul else folders.own_folders(settings.profile)[0] / "SOUL.md"
    if not file.exists():
        text.replace_file(file, _soul(flags).full_text + "\n")
    if not edit(file):
        raise UsageError(f"The editor failed on {file}.", "Set $EDITOR to use another.")
    suggest("dietrich soul check")


@soul.command("check")
@with_settings("soul", "profile")
def check_soul(flags: Flags, as_json: Json = False) -> None:
    """Show the length of SOUL.md, and point out lines that do not belong in it."""
    found = _soul(flags)
    size = len(found.full_text)
    remarks = list(souls.remarks(found))
    length = f"{found.file}: {size:,} characters, about {size // 4:,} tokens."
    say("\n".join([length, *remarks]), None, as_json, characters=size, remarks=remarks)
    if remarks and not as_json:
        suggest("dietrich soul edit")
