"""Drafts each step's contract. The user's fields take precedence, and the planner's are checked against the tree."""

import posixpath
import re
from collections.abc import Callable

from dietrich.agents.prompts import render
from dietrich.base import text
from dietrich.brief import labels
from dietrich.brief.answer import Plan, Step
from dietrich.brief.labels import LabelledTask
from dietrich.model.contract import Contract
from dietrich.suites.survey import Survey
from dietrich_adapters.ecosystems import paths

_ABOUT_THE_END = ("outcome", "verification")


def contracts(task: str, survey: Survey, known: list[str], tests_first: bool, plan: Plan | None) -> list[Contract]:
    """Combine the user's fields with the plan. `known` holds the commands that the planner may name."""
    written = labels.read(task)
    pinning = Step(outcome=render("pin").strip())
    if not plan:
        step = pinning if tests_first else Step(outcome=written.headline or task)
        return [contract(written, step, survey, known).but(task=task, tests_first=tests_first)]
    steps = [pinning, *plan.steps] if tests_first and not _only_adds_tests(plan) else plan.steps
    drafted = []
    for step in steps:
        shared_notes = [] if step is plan else plan.notes or []
        completed = step.model_copy(
            update={
                "notes": list(dict.fromkeys([*shared_notes, *(step.notes or [])])),
                "verification": [*step.verification, *([f"`{plan.test}`"] if plan.test else [])],
            }
        )
        for_step = written if len(steps) == 1 else _for_one_of_several(written, is_last=step is steps[-1])
        drafted.append(contract(for_step, completed, survey, known).but(task=task))
    first = drafted[0].but(
        remark=text.one_line(plan.remark or "", 300),
        warnings=[text.one_line(warning, 1000) for warning in plan.warnings or [] if warning.strip()],
        later=plan.later or [],
        tests_first=tests_first,
    )
    return [first, *drafted[1:]]


def _only_adds_tests(step: Step) -> bool:
    if not step.boundaries:
        return bool(re.search(r"(?i)test|\bpin|\bspec", step.outcome))
    folders_and_code = [one for one in step.boundaries if one.endswith(("*", "/")) or paths.language(one)]
    return all(paths.is_test(one.replace("*", "x")) for one in folders_and_code) and bool(folders_and_code)


def _for_one_of_several(written: LabelledTask, is_last: bool) -> LabelledTask:
    """The user's outcome and verification describe the end of the work, so only the last step is held to them."""
    fields = {name: lines for name, lines in written.fields.items() if name not in _ABOUT_THE_END}
    if is_last and (at_the_end := [line for name in _ABOUT_THE_END for line in written.fields.get(name, [])]):
        fields["verification"] = at_the_end
    return LabelledTask(written.headline, fields, written.do_not_change)


def contract(written: LabelledTask, step: Step, survey: Survey, known: list[str]) -> Contract:
    exists = _path_checker(survey)
    user_fields = written.fields
    verification, commands, proposed = _verification(user_fields.get("verification"), step, known)
    caveats = []
    boundaries = user_fields.get("boundaries", step.boundaries)
    globs = [_relative_to_root(glob, survey, exists) for line in boundaries for glob in labels.globs_in(line, exists)]
    is_plausible = any(_could_match(glob, exists, step.outcome) for glob in globs)
    if globs and "boundaries" not in user_fields and not is_plausible:
        caveats.append(f"The planner's boundaries match no path here and were dropped: {text.some(globs)}.")
        boundaries = []
        globs = []
    return Contract(
        outcome=" ".join(user_fields.get("outcome", [step.outcome.strip()])),
        verification=verification,
        constraints=user_fields.get("constraints", step.constraints),
        boundaries=boundaries,
        stop_when=user_fields.get("stop_when", step.stop_when),
        test_changes=user_fields.get("test_changes", step.test_changes or []),
        commands=commands,
        proposed=proposed,
        paths=globs,
        paths_are_a_guess="boundaries" not in user_fields,
        off_limits=[glob for line in written.do_not_change for glob in labels.globs_in(line, exists)],
        subject="" if "outcome" in user_fields else step.subject or "",
        why=step.why or "",
        notes=step.notes or [],
        caveats=caveats,
    )


def _verification(by_user: list[str] | None, step: Step, known: list[str]) -> tuple[list[str], list[str], list[str]]:
    """Return the lines of the verification, the commands in them that may run, and those that may not."""
    lines = []
    commands = []
    proposed = []
    for line in by_user or step.verification:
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


def _could_match(glob: str, exists: Callable[[str], bool], outcome: str) -> bool:
    """A folder that does not exist is plausible for tests, for a tool's settings, and where the outcome names it."""
    first, nested, _ = glob.removeprefix("./").lstrip("/").partition("/")
    may_be_new = first.startswith(".") or paths.is_test(glob) or first.lower() in outcome.lower()
    return not nested or "*" in first or exists(first) or may_be_new
