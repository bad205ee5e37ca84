"""The commands that control a run, and `gc`."""

from dataclasses import replace
from typing import Annotated

import typer

from dietrich.base import text
from dietrich.config.flags import Json, RunArgument, RunOption
from dietrich.git import Repo
from dietrich.model.run import RunRecord
from dietrich.project import find_run
from dietrich.report.output import conclude, say
from dietrich.report.progress import Progress
from dietrich.run import controls
from dietrich.run.gc import collect
from dietrich.run.undo import undo as revert


def accept(number: RunArgument = None, as_json: Json = False) -> None:
    """Commit a run that waits for you. A red one is refused."""
    project, record = find_run(number)
    with Progress() as progress:
        verdict = controls.accept(replace(project, emit=progress), record)
    conclude(verdict, as_json)


def pause(number: RunArgument = None, which: RunOption = None, as_json: Json = False) -> None:
    """Stop a run's agent, and keep its work."""
    record = controls.pause(*find_run(number, which))
    if record.state == "paused":
        words = f"Run {record.number} is paused. Next: dietrich resume {record.number}"
    else:
        words = f"Run {record.number} ended first, and is {record.status_word}. Next: dietrich show {record.number}"
    say(words, record, as_json)


def steer(
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="The instruction for the agent.")],
    which: RunOption = None,
    as_json: Json = False,
) -> None:
    """Tell a run's agent something. It stays in every later brief."""
    project, record = find_run(which)
    controls.instruct(project.ledger, record.number, "steer", " ".join(words))
    say(_when_it_arrives(record), record, as_json)


def subgoal(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="TEXT", help="Leave it out to list the subgoals.")
    ] = None,
    verify: Annotated[str, typer.Option(metavar="CMD", help="This command must pass for it.")] = "",
    remove: Annotated[int | None, typer.Option(metavar="N", help="Remove this subgoal.")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove all subgoals.")] = False,
    which: RunOption = None,
    as_json: Json = False,
) -> None:
    """Add a criterion that the reviewer must find met."""
    project, record = find_run(which)
    ledger = project.ledger
    if words or verify:
        controls.instruct(ledger, record.number, "subgoal", " ".join(words or [f"`{verify}` passes"]), verify)
    elif clear or remove is not None:
        controls.remove_subgoals(ledger, record, remove)
    goals = record.contract_with(ledger.instructions(record.number)).subgoals
    lines = [f"{position}. {goal}" for position, goal in enumerate(goals, 1)] or ["There is no subgoal."]
    if words or verify:
        lines.append(_when_it_arrives(record))
    say("\n".join(lines), record, as_json, subgoals=goals)


def _when_it_arrives(record: RunRecord) -> str:
    if record.state in ("running", "queued"):
        return f"Run {record.number} will not land before its agent has had this."
    return f"The agent gets this when you run: dietrich resume {record.number}"


def discard(number: RunArgument = None, which: RunOption = None, as_json: Json = False) -> None:
    """Drop a run that has not landed."""
    record = controls.discard(*find_run(number, which))
    say(f"Run {record.number} is discarded. `dietrich diff {record.number}` still shows its change.", record, as_json)


def undo(number: RunArgument = None, which: RunOption = None, as_json: Json = False) -> None:
    """Revert a run's commit, with a new commit."""
    record, branch = revert(*find_run(number, which))
    words = f"Run {record.number} is undone by {record.undone:.10} on {branch or 'the detached HEAD'}. No test was run."
    say(words, record, as_json, undone_by=record.undone)


def gc(
    days: Annotated[float, typer.Option(metavar="N", min=0, help="Keep the logs of so many days.")] = 30,
    as_json: Json = False,
) -> None:
    """Free idle checkouts and old logs. Work that has not landed stays."""
    freed = collect(Repo.open(), days)
    words = f"Freed {text.count(freed.checkouts, 'checkout')} and the logs of {text.count(freed.logs, 'run')}."
    if freed.kept:
        words += f" The work of {text.some(freed.kept)} has not landed, and stays until you discard it."
    say(words, None, as_json, **freed._asdict())
