"""The commands that control a run, and `gc`."""

from dataclasses import replace
from typing import Annotated

import typer

from dietrich.base import text
from dietrich.config.flags import Allow, Json, RunArgument, RunOption
from dietrich.git import Repo
from dietrich.model.run import RunRecord
from dietrich.project import Project, find_run, find_step
from dietrich.report.output import NEW_RUN, command_to_follow, conclude, say
from dietrich.report.progress import Progress
from dietrich.run.controls import controls
from dietrich.run.controls.gc import collect
from dietrich.run.controls.undo import undo as revert
from dietrich.run.follow import follower


def accept(number: RunArgument = None, as_json: Json = False) -> None:
    """Commit a run's change that waits for your approval. A red one is refused."""
    project, record = find_run(number)
    with Progress() as progress:
        verdict = controls.accept(replace(project, emit=progress), record)
    conclude(verdict, as_json)


def pause(number: RunArgument = None, which: RunOption = None, as_json: Json = False) -> None:
    """Stop a run's agent, and keep its work. This also stops `follow`."""
    project, record = find_step(number, which)
    if record.state not in ("running", "queued") and follower.stop(project.ledger, record):
        say("The pull request is no longer followed.", record, as_json, f"dietrich follow {record.number}")
        return
    record = controls.pause(project, record)
    if record.state == "paused":
        say(f"Run {record.number} is paused.", record, as_json, f"dietrich resume {record.number}")
    else:
        words = f"Run {record.number} ended first, and is {record.status_word}."
        say(words, record, as_json, f"dietrich show {record.number}")


def steer(
    words: Annotated[list[str] | None, typer.Argument(metavar="TEXT", help="The instruction for the agent.")] = None,
    allow: Allow = None,
    which: RunOption = None,
    as_json: Json = False,
) -> None:
    """Give a run's agent a further instruction. It stays in every later prompt."""
    project, record = find_step(which)
    if words or not allow:
        controls.instruct(project.ledger, record.number, "steer", " ".join(words or []))
    controls.widen(project.ledger, record.number, allow or [])
    widened = f"Run {record.number} may now also change {text.some(allow or [])}."
    say(_when_it_arrives(record) if words else widened, record, as_json, _command_to_go_on(project, record))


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
    """Add a condition that a run must meet before it commits. The reviewer checks it."""
    project, record = find_step(which)
    ledger = project.ledger
    if words or verify:
        controls.instruct(ledger, record.number, "subgoal", " ".join(words or [f"`{verify}` passes"]), verify)
    elif clear or remove is not None:
        controls.remove_subgoals(ledger, record, remove)
    goals = record.contract_with(ledger.instructions(record.number)).subgoals
    lines = [f"{position}. {goal}" for position, goal in enumerate(goals, 1)] or ["There is no subgoal."]
    if words or verify:
        lines.append(_when_it_arrives(record))
    then = _command_to_go_on(project, record) if goals else f'dietrich subgoal --run {record.number} "a condition"'
    say("\n".join(lines), record, as_json, then if record.is_open else None, subgoals=goals)


def _when_it_arrives(record: RunRecord) -> str:
    if record.state in ("running", "queued"):
        return f"Run {record.number} will not land before its agent has had this."
    return "The agent gets this when the run goes on."


def _command_to_go_on(project: Project, record: RunRecord) -> str:
    step = project.ledger.plan(record).reached
    return command_to_follow(step) or f"dietrich resume {step.number}"


def discard(number: RunArgument = None, which: RunOption = None, as_json: Json = False) -> None:
    """Drop a run that has made no commit. Without a number, drop all that is left of the latest plan."""
    project, record = find_run(number, which)
    is_named = number is not None or which is not None
    dropped = [controls.discard(project, record)] if is_named else controls.discard_rest(project, record)
    lines = [f"Run {record.number} is discarded. `dietrich diff {record.number}` still shows its change."]
    if len(dropped) > 1:
        lines.append(f"So are the steps after it: {text.some([step.number for step in dropped[1:]])}.")
    if left := project.ledger.plan(dropped[0]).next:
        lines.append("The other steps of its plan stay.")
    say("\n".join(lines), dropped[0], as_json, _command_to_go_on(project, left) if left else NEW_RUN)


def undo(
    number: RunArgument = None,
    which: RunOption = None,
    whole: Annotated[bool, typer.Option("--all", help="Undo every step of this run's plan.")] = False,
    as_json: Json = False,
) -> None:
    """Revert a run's commit with a new, tested one. Without a number, revert every step of the latest plan."""
    project, record = find_run(number, which)
    steps = project.ledger.plan(record).steps
    chosen = steps if whole or (number is None and which is None) else [record]
    with Progress() as progress:
        undone, branch, verdict = revert(replace(project, emit=progress), chosen)
    if not undone:
        conclude(verdict, as_json)
    place = branch or "the detached HEAD"
    lines = [f"Run {step.number} is undone by {step.undone:.10} on {place}." for step in reversed(undone)]
    lines += verdict.notes
    if unfinished := [step.number for step in chosen if step.is_open]:
        lines.append(f"The steps that had not landed are discarded: {text.some(unfinished)}.")
    if any(step.stands for step in steps if step not in chosen):
        lines.append(f"The other steps of its plan stay. `dietrich undo {record.number} --all` takes them back too.")
    say("\n".join(lines), undone[-1], as_json, f"git show {undone[-1].undone:.10}", undone_by=undone[-1].undone)


def gc(
    days: Annotated[float, typer.Option(metavar="N", min=0, help="Keep the logs of so many days.")] = 30,
    as_json: Json = False,
) -> None:
    """Free the disk space of idle checkouts and old logs. Work that is not yet committed stays."""
    freed = collect(Repo.open(), days)
    words = f"Freed {text.count(freed.checkouts, 'checkout')} and the logs of {text.count(freed.logs, 'run')}."
    if freed.kept:
        words += f" The work of {text.some(freed.kept)} has not landed, and stays until you discard it."
    say(words, None, as_json, "dietrich status --all" if freed.kept else None, **freed._asdict())
