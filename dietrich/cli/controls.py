"""The commands that control a run."""

from typing import Annotated

import typer

from dietrich.base.errors import UsageError
from dietrich.config.flags import Json, Number, Which
from dietrich.model.run import RunRecord
from dietrich.project import find_run
from dietrich.report.output import conclude, say
from dietrich.report.progress import Progress
from dietrich.run import controls
from dietrich.run.context import open_run
from dietrich.run.undo import undo as revert


def _when(case: RunRecord) -> str:
    if case.state in ("running", "queued"):
        return f"Run {case.number} will not land before its agent has had this."
    return f"The agent gets this when you run: dietrich resume {case.number}"


def accept(number: Number = None, as_json: Json = False) -> None:
    """Commit a run that waits for you. A red one is refused."""
    with Progress() as progress, open_run(*find_run(number), progress) as run:
        verdict = controls.accept(run)
    conclude(verdict, as_json)


def pause(number: Number = None, which: Which = None, as_json: Json = False) -> None:
    """Stop a run's agent, and keep its work."""
    case = controls.pause(*find_run(number, which))
    said = (
        "is paused. Next: dietrich resume"
        if case.state == "paused"
        else f"ended first, and is {case.standing}:  dietrich show"
    )
    say(f"Run {case.number} {said} {case.number}", case, as_json)


def steer(
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="What the agent is to mind.")],
    which: Which = None,
    as_json: Json = False,
) -> None:
    """Tell a run's agent something. It stays in every later brief."""
    _, ledger, case = find_run(which)
    controls.instruct(ledger, case.number, "steer", " ".join(words))
    say(_when(case), case, as_json)


def subgoal(
    words: Annotated[list[str] | None, typer.Argument(metavar="TEXT", help="Without it, they are listed.")] = None,
    verify: Annotated[str, typer.Option(metavar="CMD", help="A command that must pass for it.")] = "",
    remove: Annotated[int | None, typer.Option(metavar="N", help="Remove this one.")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove them all.")] = False,
    which: Which = None,
    as_json: Json = False,
) -> None:
    """Add a criterion that the reviewer must find met."""
    _, ledger, case = find_run(which)
    if words or verify:
        controls.instruct(ledger, case.number, "subgoal", " ".join(words or [f"`{verify}` passes"]), verify)
    elif clear or remove is not None:
        controls.must_be_open(case)
        ids = [order.id for order in ledger.instructions(case.number) if order.kind == "subgoal"]
        if remove is not None and not 1 <= remove <= len(ids):
            raise UsageError(f"There is no subgoal {remove}.", "`dietrich subgoal` lists them.")
        ledger.drop_instructions(case.number, "subgoal", ids[remove - 1] if remove else None)
    goals = case.terms(ledger.instructions(case.number)).subgoals
    lines = [f"{place}. {goal}" for place, goal in enumerate(goals, 1)] or ["There is no subgoal."]
    say("\n".join([*lines, *([_when(case)] if words or verify else [])]), case, as_json, subgoals=goals)


def discard(number: Number = None, which: Which = None, as_json: Json = False) -> None:
    """Drop a run that has not landed."""
    repo, ledger, case = find_run(number, which)
    controls.discard(repo, ledger, case)
    say(f"Run {case.number} is discarded. `dietrich diff {case.number}` still shows its change.", case, as_json)


def undo(number: Number = None, which: Which = None, as_json: Json = False) -> None:
    """Revert a run's commit, with a new commit."""
    with open_run(*find_run(number, which)) as run:
        commit, branch = revert(run)
    said = f"Run {run.case.number} is undone by {commit[:10]} on {branch or 'the detached HEAD'}. No test was run."
    say(said, run.case, as_json, undone_by=commit)
