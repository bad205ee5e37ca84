"""`dietrich memory`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich.config.flags import Flags, Json, with_settings
from dietrich.git import Repo
from dietrich.ledger import Ledger
from dietrich.project import anywhere
from dietrich.report.output import say
from dietrich.voice import memory as memories

memory = typer.Typer(help="Show or change the notes that go into every prompt.", no_args_is_help=True)
User = Annotated[bool, typer.Option("--user", help="Use your own memory, which applies in every repository.")]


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
