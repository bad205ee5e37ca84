"""`dietrich memory`, `soul` and `grudge`, which show and change what goes into every prompt."""

import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from dietrich.base import folders, text
from dietrich.base.errors import UsageError
from dietrich.cli.editor import edit
from dietrich.config.flags import Flags, Json, with_settings
from dietrich.git import Repo
from dietrich.ledger import Ledger
from dietrich.project import anywhere
from dietrich.report.output import say, suggest
from dietrich.report.printer import Printer
from dietrich.voice import grudge as register
from dietrich.voice import memory as memories
from dietrich.voice import soul as souls

memory = typer.Typer(help="Show or change the notes that go into every prompt.", no_args_is_help=True)
User = Annotated[bool, typer.Option("--user", help="Use your own memory, which applies in every repository.")]
soul = typer.Typer(help="Show, edit or check the SOUL.md that sets Dietrich's tone.", no_args_is_help=True)
grudge = typer.Typer(help="Show, stop or restart the optional record of rude tasks.", no_args_is_help=True)


@memory.command("show")
@with_settings("profile")
def show_memory(flags: Flags, as_json: Json = False) -> None:
    """List the repository's entries and yours."""
    repo, settings = anywhere(flags)
    lines = []
    both = memories.for_briefs(settings.profile, None, repo.common_dir if repo else None)
    for store in both:
        size = len("\n".join(store.entries()))
        cut = ", so it is cut" if size > store.limit else ""
        lines.append(f"The {store.whose}'s memory: {size:,} of {store.limit:,} characters{cut}, in {store.file}")
        lines += [f"{number:3}. {entry.removeprefix('- ')}" for number, entry in enumerate(store.entries(), 1)]
    then = None if any(store.entries() for store in both) else 'dietrich memory add "a fact"'
    say("\n".join(lines), None, as_json, then, **{store.whose: store.entries() for store in both})


def _memory_to_change(flags: Flags, user: bool, locks: ExitStack) -> memories.Memory:
    if user:
        return memories.of_user(anywhere(flags)[1].profile, inherit=False)
    repo = Repo.open()
    locks.enter_context(Ledger(repo.common_dir).lock("memory"))
    return memories.of_repository(repo.common_dir)


@memory.command("add")
@with_settings("profile")
def add(
    flags: Flags,
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="One short fact.")],
    page: Annotated[Path | None, typer.Option(metavar="FILE", help="A longer page that TEXT links to.")] = None,
    user: User = False,
) -> None:
    """Remember something."""
    fact = " ".join(words)
    if not fact.strip():
        raise UsageError(
            "There is nothing to remember.", 'Give a sentence, as in `dietrich memory add "prices are in cents"`.'
        )
    with ExitStack() as locks:
        _memory_to_change(flags, user, locks).add(text.escaped(fact), (page.stem, text.read(page)) if page else None)
    say("Noted.", None, False, "dietrich memory show")


@memory.command("forget")
@with_settings("profile")
def forget(
    flags: Flags,
    which: Annotated[str, typer.Argument(metavar="N|TEXT", help="The entry's number, or a part of its text.")],
    user: User = False,
) -> None:
    """Forget an entry, and its page."""
    with ExitStack() as locks:
        entry = _memory_to_change(flags, user, locks).forget(which).removeprefix("- ")
    say(f"Forgotten: {entry}", None, False, "dietrich memory show")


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


@grudge.command("show")
def show_grudge() -> None:
    """Print the register."""
    kept = register.load()
    printer = Printer(sys.stdout)
    rows = []
    for entry in kept.entries:
        rows.append([time.strftime("%F %R", time.localtime(entry.time)), str(entry.points), f'"{entry.quote}"'])
    printer.table(rows)
    printer.line("Stopped." if kept.stopped else f"{kept.points} points: stage {kept.stage} of {len(register.STAGES)}.")


@grudge.command("stop")
def stop() -> None:
    """Stop the grudge at once, and clear the register."""
    register.Register(stopped=True).save()


@grudge.command("start")
def start() -> None:
    """Undo `grudge stop`. The setting `grudge` must also be true."""
    register.load().model_copy(update={"stopped": False}).save()
    print("The grudge is on wherever the setting `grudge` is true. `dietrich grudge stop` ends it.")
