"""`dietrich soul`, `memory` and `grudge`."""

import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from dietrich import config, text
from dietrich.cli import dialogue
from dietrich.cli.config import effective
from dietrich.cli.options import Flags, Json, say, with_settings
from dietrich.errors import Refusal
from dietrich.git import Repo
from dietrich.ledger import Ledger
from dietrich.report.page import Page
from dietrich.voice import grudge as register
from dietrich.voice import memory as memories
from dietrich.voice import soul as souls

soul = typer.Typer(help="Show, edit or check the SOUL.md that sets his tone.", no_args_is_help=True)
memory = typer.Typer(help="Show or change what goes into every brief.", no_args_is_help=True)
grudge = typer.Typer(help="Show or end the register of rude tasks.", no_args_is_help=True)
User = Annotated[bool, typer.Option("--user", help="Your own memory, for every repository.")]


def _soul(flags: Flags) -> souls.Soul:
    repo = Repo.find(Path())
    return souls.find(effective(flags)[0], repo.root if repo else None)


@soul.command("show")
@with_settings("soul", "profile", "personality")
def show_soul(flags: Flags, as_json: Json = False) -> None:
    """Print the one that is in use."""
    found = _soul(flags)
    Page(sys.stderr).line(found.warning or f"From {found.file}:", "dim")
    say(f"{found.words}\n\n{found.overlay}".strip(), None, as_json, file=str(found.file), text=found.words)


@soul.command("edit")
@with_settings("soul", "profile")
def edit_soul(flags: Flags) -> None:
    """Edit your own. A missing one starts as a copy of the one in use."""
    settings = effective(flags)[0]
    file = Path(settings.soul).expanduser() if settings.soul else config.own_folders(settings.profile)[0] / "SOUL.md"
    if not file.exists():
        text.replace_file(file, _soul(flags).whole + "\n")
    if not dialogue.edit(file):
        raise Refusal(f"The editor failed on {file}.", "$EDITOR names the editor.")


@soul.command("check")
@with_settings("soul", "profile")
def check_soul(flags: Flags, as_json: Json = False) -> None:
    """Give its length, and point out what does not belong in it."""
    found = _soul(flags)
    size, remarks = len(found.whole), list(souls.remarks(found))
    length = f"{found.file}: {size:,} characters, about {size // 4:,} tokens."
    say("\n".join([length, *remarks]), None, as_json, characters=size, remarks=remarks)


@memory.command("show")
@with_settings("profile")
def show_memory(flags: Flags, as_json: Json = False) -> None:
    """List the repository's entries and yours."""
    repo, lines = Repo.find(Path()), []
    both = memories.for_briefs(effective(flags)[0].profile, None, repo.common_dir if repo else None)
    for one in both:
        size = len("\n".join(one.entries()))
        cut = ", so it is cut" * (size > one.limit)
        lines += [f"The {one.whose}'s: {size:,} of {one.limit:,} characters{cut}, in {one.file}"]
        lines += [f"{number:3}. {entry.removeprefix('- ')}" for number, entry in enumerate(one.entries(), 1)]
    say("\n".join(lines), None, as_json, **{one.whose: one.entries() for one in both})


def _to_change(flags: Flags, user: bool, held: ExitStack) -> memories.Memory:
    if user:
        return memories.of_user(effective(flags)[0].profile, inherit=False)
    repo = Repo.open()
    held.enter_context(Ledger(repo.common_dir).lock("memory"))
    return memories.of_repository(repo.common_dir)


@memory.command("add")
@with_settings("profile")
def add(
    flags: Flags,
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="One short fact.")],
    page: Annotated[Path | None, typer.Option(metavar="FILE", help="A longer page, which TEXT points to.")] = None,
    user: User = False,
) -> None:
    """Remember something."""
    if not " ".join(words).strip():
        raise Refusal("There is nothing to remember.", "Give a sentence.")
    with ExitStack() as held:
        _to_change(flags, user, held).add(text.escaped(" ".join(words)), (page.stem, text.read(page)) if page else None)
    print("Noted.")


@memory.command("forget")
@with_settings("profile")
def forget(
    flags: Flags,
    which: Annotated[str, typer.Argument(metavar="N|TEXT", help="Its number, or words of it.")],
    user: User = False,
) -> None:
    """Forget an entry, and its page."""
    with ExitStack() as held:
        say(f"Forgotten: {_to_change(flags, user, held).forget(which).removeprefix('- ')}", None, False)


@grudge.command("show")
def show_grudge() -> None:
    """Print the register."""
    kept, page = register.load(), Page(sys.stdout)
    page.table(
        [[time.strftime("%F %R", time.localtime(one.time)), str(one.points), f'"{one.quote}"'] for one in kept.entries]
    )
    page.line("Stopped." if kept.stopped else f"{kept.points} points: stage {kept.stage} of {len(register.STAGES)}.")


@grudge.command("stop")
def stop() -> None:
    """End it at once, and clear the register."""
    register.Register(stopped=True).save()


@grudge.command("start")
def start() -> None:
    """Lift a stop. It also takes `grudge = true`."""
    register.load().model_copy(update={"stopped": False}).save()
