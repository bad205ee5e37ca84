"""Drafts the contract. The user's fields take precedence, and the planner's are checked against the repository."""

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


_OrNone = WrapValidator(_or_none)  # An invalid rating must not make the whole plan invalid.


class Plan(BaseModel):
    """The contract for one run."""

    outcome: str = Field(description="One small result that can be checked.")
    verification: Words = Field(description="Commands from the survey, or sentences that a reviewer can check.")
    constraints: Words
    boundaries: Words = Field(description="Globs of the paths that may change, one per item.")
    stop_when: Words
    subject: str | None = Field(default=None, description="The commit's subject line.")
    test_changes: Words | None = Field(default=None, description="Old tests whose expectations the task changes.")
    later: Words | None = Field(default=None, description="What this run leaves out, each as a task of its own.")
    remark: str | None = Field(default=None, description="One sentence for the user.")


class RatedPlan(Plan):
    """The contract for one run."""

    rudeness: Annotated[int | None, _OrNone] = Field(default=None, description="How rude the task is, 0 to 3.")
    rude_quote: Annotated[str | None, _OrNone] = None
    serious: Annotated[bool | None, _OrNone] = Field(default=None, description="The task is urgent, or about security.")


def fault_of(plan: Plan) -> str | None:
    return None if plan.outcome.strip() else "the outcome is empty"


def contract(task: str, survey: Survey, known: list[str], tests_first: bool, plan: Plan | None = None) -> Contract:
    """Combine the user's fields with the plan. `known` holds the commands that the planner may name."""
    written = labels.read(task)
    exists = _path_checker(survey)
    user_fields = written.fields
    if plan is None:
        outcome = render("pin").strip() if tests_first else written.headline or task
        plan = Plan(outcome=outcome, verification=[], constraints=[], boundaries=[], stop_when=[])
    verification, commands, proposed = _verification(user_fields.get("verification"), plan, known)
    caveats = []
    boundaries = user_fields.get("boundaries", plan.boundaries)
    globs = [_relative_to_root(glob, survey, exists) for line in boundaries for glob in labels.globs_in(line, exists)]
    if globs and "boundaries" not in user_fields and not any(_could_match(glob, exists) for glob in globs):
        caveats.append(f"The planner's boundaries match no path here and were dropped: {text.some(globs)}.")
        boundaries = []
        globs = []
    return Contract(
        outcome=" ".join(user_fields.get("outcome", [plan.outcome.strip()])),
        verification=verification,
        constraints=user_fields.get("constraints", plan.constraints),
        boundaries=boundaries,
        stop_when=user_fields.get("stop_when", plan.stop_when),
        test_changes=user_fields.get("test_changes", plan.test_changes or []),
        commands=commands,
        proposed=proposed,
        task=task,
        paths=globs,
        off_limits=[glob for line in written.do_not_change for glob in labels.globs_in(line, exists)],
        subject="" if "outcome" in user_fields else plan.subject or "",
        remark=text.one_line(plan.remark or "", 300),
        later=plan.later or [],
        tests_first=tests_first,
        caveats=caveats,
    )


def _verification(by_user: list[str] | None, plan: Plan, known: list[str]) -> tuple[list[str], list[str], list[str]]:
    """Return the lines of the verification, the commands in them that may run, and those that may not."""
    lines = []
    commands = []
    proposed = []
    for line in by_user or plan.verification:
        named = [line] if line in known else labels.commands_in(line)
        if unknown := [command for command in named if not by_user and command not in known]:
            proposed += unknown
        else:
            lines.append(line)
            commands += named
    return lines, commands, proposed


def _path_checker(survey: Survey) -> Callable[[str], bool]:
    files = survey.tree.paths

    def exists(path: str) -> bool:
        path = posixpath.normpath(path).lstrip("/")
        return path in files or any(file.startswith(f"{path}/") for file in files.containing(f"{path}/"))

    return exists


def _relative_to_root(glob: str, survey: Survey, exists: Callable[[str], bool]) -> str:
    """Prefix the project's folder if the glob was written relative to it."""
    first = glob.removeprefix("./").partition("/")[0]
    is_in_folder = survey.folder and not exists(first) and exists(f"{survey.folder}/{first}")
    return posixpath.normpath(f"{survey.folder}/{glob}") if is_in_folder else glob


def _could_match(glob: str, exists: Callable[[str], bool]) -> bool:
    first, nested, _ = glob.lstrip("./").partition("/")
    return not nested or "*" in first or exists(first) or exists(f".{first}") or paths.is_test(glob)


def edited(words: str, before: Contract, survey: Survey) -> Contract:
    """Return the contract as the user rewrote it. Every line now counts as written by the user."""
    after = contract(words, survey, [], before.tests_first)
    same_outcome = after.outcome == " ".join(before.outcome.split())
    return after.but(task=before.task, later=before.later, subject=before.subject if same_outcome else "")
