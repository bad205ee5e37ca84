"""`dietrich gc`."""

from typing import Annotated

import typer

from dietrich.base import text
from dietrich.config.flags import Json
from dietrich.git import Repo
from dietrich.ledger import Ledger
from dietrich.report.output import say
from dietrich.run.gc import collect


def gc(
    days: Annotated[float, typer.Option(metavar="N", min=0, help="Keep the logs of so many days.")] = 30,
    as_json: Json = False,
) -> None:
    """Free idle checkouts and old logs. Work that has not landed stays."""
    repo = Repo.open()
    freed = collect(repo, Ledger(repo.common_dir), days)
    kept = f" The work of {text.some(freed.kept)} has not landed, and stays until you discard it." if freed.kept else ""
    said = f"Freed {text.count(freed.checkouts, 'checkout')} and the logs of {text.count(freed.logs, 'run')}.{kept}"
    say(said, None, as_json, **freed._asdict())
