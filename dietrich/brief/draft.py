"""Drafts the contract. What the user wrote wins; what a planner wrote is checked against the repository."""

import posixpath
from collections.abc import Callable
from typing import Annotated

from pydantic import BaseModel, Field, WrapValidator

from dietrich.agents.prompts import render
from dietrich.base import text
from dietrich.brief import labels
from dietrich.model.contract import Contract
from dietrich.model.settings import Words
from dietrich.workspace.survey import Survey
from dietrich_adapters.ecosystems import paths


def _or_none(value: object, validate: Callable[[object], object]) -> object:
    try:
        return validate(value)
    except ValueError:
        return None


_OrNone = WrapValidator(_or_none)  # a bad rating must not cost the plan


class Plan(BaseModel):
    """The contract for one run."""

    outcome: str = Field(description="One small result that can be checked.")
    verification: Words = Field(description="Commands from the survey, or sentences that a reviewer can check.")
    constraints: Words
    boundaries: Words = Field(description="Globs of the paths that may change, one to an item.")
    stop_when: Words
    subject: str | None = Field(default=None, description="The commit's subject line.")
    test_changes: Words | None = Field(default=None, description="Old tests whose expectations the task changes.")
    later: Words | None = Field(default=None, description="What this run leaves out, each as a task of its own.")
    remark: str | None = Field(default=None, description="One sentence for the user.")


class RatedPlan(Plan):
    """The contract for one run."""

    rudeness: Annotated[int | None, _OrNone] = Field(default=None, description="Of the task, from 0 to 3.")
    rude_quote: Annotated[str | None, _OrNone] = None
    serious: Annotated[bool | None, _OrNone] = Field(default=None, description="Urgent, or about security.")


def fault_of(plan: Plan) -> str | None:
    return None if plan.outcome.strip() else "the outcome is empty"


def contract(task: str, survey: Survey, known: list[str], tests_first: bool, plan: Plan | None = None) -> Contract:
    """`known` are the commands that a planner may name."""
    written = labels.read(task)
    exists = _existence(survey)
    own = written.fields
    if plan is None:
        outcome = render("pin").strip() if tests_first else written.headline or task
        plan = Plan(outcome=outcome, verification=[], constraints=[], boundaries=[], stop_when=[])
    verification, commands, proposed = _verification(own.get("verification"), plan, known)
    caveats = []
    boundaries = own.get("boundaries", plan.boundaries)
    globs = [_from_top(glob, survey, exists) for line in boundaries for glob in labels.globs_in(line, exists)]
    if globs and "boundaries" not in own and not any(_could_match(glob, exists) for glob in globs):
        caveats.append(f"The planner's boundaries fit nothing here and were dropped: {text.some(globs)}.")
        boundaries = []
        globs = []
    return Contract(
        outcome=" ".join(own.get("outcome", [plan.outcome.strip()])),
        verification=verification,
        constraints=own.get("constraints", plan.constraints),
        boundaries=boundaries,
        stop_when=own.get("stop_when", plan.stop_when),
        test_changes=own.get("test_changes", plan.test_changes or []),
        commands=commands,
        proposed=proposed,
        task=task,
        paths=globs,
        off_limits=[glob for line in written.do_not_change for glob in labels.globs_in(line, exists)],
        subject="" if "outcome" in own else plan.subject or "",
        remark=text.one_line(plan.remark or "", 300),
        later=plan.later or [],
        tests_first=tests_first,
        caveats=caveats,
    )


def _verification(own: list[str] | None, plan: Plan, known: list[str]) -> tuple[list[str], list[str], list[str]]:
    """The lines, the commands among them that may run, and those that may not."""
    lines = []
    commands = []
    proposed = []
    for line in own or plan.verification:
        named = [line] if line in known else labels.commands_in(line)
        if made_up := [command for command in named if not own and command not in known]:
            proposed += made_up
        else:
            lines.append(line)
            commands += named
    return lines, commands, proposed


def _existence(survey: Survey) -> Callable[[str], bool]:
    files = survey.tree.paths

    def exists(path: str) -> bool:
        path = posixpath.normpath(path).lstrip("/")
        return path in files or any(file.startswith(f"{path}/") for file in files.holding(f"{path}/"))

    return exists


def _from_top(glob: str, survey: Survey, exists: Callable[[str], bool]) -> str:
    """A path may be written from the project's folder."""
    first = glob.removeprefix("./").partition("/")[0]
    from_folder = survey.folder and not exists(first) and exists(f"{survey.folder}/{first}")
    return posixpath.normpath(f"{survey.folder}/{glob}") if from_folder else glob


def _could_match(glob: str, exists: Callable[[str], bool]) -> bool:
    first, nested, _ = glob.lstrip("./").partition("/")
    return not nested or "*" in first or exists(first) or exists(f".{first}") or paths.is_test(glob)


def edited(words: str, before: Contract, survey: Survey) -> Contract:
    """The contract as the user rewrote it. Every line is now the user's own."""
    after = contract(words, survey, [], before.tests_first)
    same_outcome = after.outcome == " ".join(before.outcome.split())
    return after.but(task=before.task, later=before.later, subject=before.subject if same_outcome else "")
