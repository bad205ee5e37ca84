"""Drafts each step's contract. The user's fields take precedence, and the planner's are checked against the tree."""

import posixpath
import re

from dietrich.agents.prompts import render
from dietrich.base import globs, text
from dietrich.brief import labels, literals
from dietrich.brief.answer import Plan, Step
from dietrich.brief.labels import LabelledTask
from dietrich.brief.literals import Exists
from dietrich.brief.setting_aside import OldFailures
from dietrich.model.contract import Contract, mentions_file
from dietrich.suites import scripts
from dietrich.suites.baseline import Baseline
from dietrich.suites.causes import OutdatedHarness
from dietrich.suites.survey import Survey
from dietrich_adapters.ecosystems import paths

_ABOUT_THE_END = ("outcome", "verification")


def contracts(
    task: str, survey: Survey, known: list[str], main: Baseline, old: OldFailures, plan: Plan | None
) -> list[Contract]:
    """Combine the user's fields with the plan. `known` holds the commands that the planner may name."""
    written = labels.read(task)
    first_step = plan or Step(outcome=written.headline or task)
    steps = plan.steps if plan else [first_step]
    if before_the_task := _step_before(task, first_step, main):
        steps = [before_the_task, *steps] if plan else [before_the_task]
    drafted = []
    for step in steps:
        for_step = written if len(steps) == 1 else _for_one_of_several(written, is_last=step is steps[-1])
        step_contract = contract(for_step, _completed(step, plan) if plan else step, survey, known).but(task=task)
        set_aside = old.for_step(step_contract, step.unrelated_failures or [], first_step.unrelated_failures or [])
        unasked = [command for command in step_contract.planners_commands if command not in task]
        drafted.append(step_contract.but(unrelated_failures=set_aside, planners_commands=unasked))
    repairs_tests = main.needs_repair or bool(first_step.repairs_tests and main.fails_before_any_test)
    drafted[0] = drafted[0].but(tests_first=main.no_tests, repairs_tests=repairs_tests)
    if not plan:
        return drafted
    first, *rest = (
        step.but(is_planned=True, ticket=plan.ticket or "", language=plan.language or "") for step in drafted
    )
    first = first.but(
        remark=text.one_line(plan.remark or "", 300),
        warnings=[text.one_line(warning, 1000) for warning in plan.warnings or [] if warning.strip()],
        later=plan.later or [],
    )
    return [first, *rest]


def _step_before(task: str, first: Step, main: Baseline) -> Step | None:
    """Nothing can be judged without tests that run, so those come first."""
    if main.no_tests and not _only_adds_tests(first):
        return Step(outcome=render("pin").strip())
    if isinstance(main.fault, OutdatedHarness):
        is_the_task = any(mentions_file(task, path) for path in main.fault.files)
        if not (is_the_task if first.repairs_tests is None else first.repairs_tests):
            return Step(outcome=render("repair").strip())
    return None


def _completed(step: Step, plan: Plan) -> Step:
    notes = list(dict.fromkeys([*(plan.notes or []), *(step.notes or [])]))
    verification = [*step.verification, plan.test] if plan.test else step.verification
    return step.model_copy(update={"notes": notes, "verification": verification})


def _only_adds_tests(step: Step) -> bool:
    if step.only_adds_tests is not None:
        return step.only_adds_tests
    folders_and_code = [glob for glob in step.boundaries if glob.endswith(("*", "/")) or paths.language(glob)]
    return bool(folders_and_code) and all(paths.is_test(glob.replace("*", "x")) for glob in folders_and_code)


def _for_one_of_several(written: LabelledTask, is_last: bool) -> LabelledTask:
    """The user's outcome and verification describe the end of the work, so only the last step is held to them."""
    fields = {name: lines for name, lines in written.fields.items() if name not in _ABOUT_THE_END}
    if is_last and (at_the_end := [line for name in _ABOUT_THE_END for line in written.fields.get(name, [])]):
        fields["verification"] = at_the_end
    return LabelledTask(written.headline, fields, written.do_not_change)


def contract(written: LabelledTask, step: Step, survey: Survey, known: list[str]) -> Contract:
    user_fields = written.fields
    drafted = Contract(
        outcome=" ".join(user_fields.get("outcome", [step.outcome.strip()])),
        constraints=user_fields.get("constraints", step.constraints),
        stop_when=user_fields.get("stop_when", step.stop_when),
        test_changes=user_fields.get("test_changes", step.test_changes or []),
        may_change=step.may_change or [],
        subject="" if "outcome" in user_fields else step.subject or "",
        commit_type=step.commit_type or "",
        why=step.why or "",
        notes=step.notes or [],
    )
    if "verification" in user_fields:
        drafted = _with_users_verification(drafted, user_fields["verification"], survey, known)
    else:
        drafted = _with_planners_verification(drafted, step, known)
    drafted = _with_users_boundaries(drafted, written, survey)
    return drafted if drafted.paths else _with_planners_boundaries(drafted, step, survey)


def caveat_on_prose(line: str) -> str:
    return f'"{text.one_line(line, 200)}" was not run, but left to the reviewer. A command goes in backticks.'


def _with_users_verification(drafted: Contract, lines: list[str], survey: Survey, known: list[str]) -> Contract:
    commands: list[str] = []
    caveats = []
    for line in lines:
        is_declared = scripts.is_declared(survey.tree, survey.folder, line)
        named = [line] if is_declared else literals.commands_in(line, known, _path_checker(survey))
        commands += named
        if not named:
            caveats.append(caveat_on_prose(line))
    return drafted.but(verification=lines, commands=commands, caveats=caveats)


def _with_planners_verification(drafted: Contract, step: Step, known: list[str]) -> Contract:
    """Each item is a command, but only those that the repository names may run unasked."""
    lines = []
    commands: list[str] = []
    proposed = []
    caveats = []
    for line in step.verification:
        named = [line] if line in known else re.findall(r"`([^`]+)`", line) or [line]
        named = [command for command in named if command in known or literals.starts_a_program(command)]
        if unknown := [command for command in named if command not in known]:
            proposed += unknown
            continue
        lines.append(line)
        commands += named
        if not named:
            caveats.append(f'The planner\'s check "{text.one_line(line, 200)}" starts no program, so it was not run.')
    verification = [*lines, *(step.criteria or [])]
    return drafted.but(
        verification=verification, commands=commands, planners_commands=commands, proposed=proposed, caveats=caveats
    )


def _with_users_boundaries(drafted: Contract, written: LabelledTask, survey: Survey) -> Contract:
    exists = _path_checker(survey)
    lines = written.fields.get("boundaries", [])
    allowed = [glob for line in lines for glob in literals.globs_in(line, exists)]
    prose = []
    for line in lines:
        if literals.globs_in(line, exists):
            continue
        if allowed and len(line.split()) == 1:  # In a list of paths, it is a new file with no suffix.
            allowed += literals.words_in(line)
        else:
            prose.append(line)
    off_limits = []
    for line in written.do_not_change:
        if forbidden := literals.globs_in(line, exists):
            off_limits += forbidden
        elif any(literals.is_path(word, exists) for word in literals.words_in(line)):
            prose.append(line)
    caveats = list(drafted.caveats)
    for line in prose:
        caveats.append(f'"{text.one_line(line, 200)}" is not a list of paths, so it was left to the reviewer.')
    allowed = [_relative_to_root(glob, survey, exists) for glob in allowed]
    return drafted.but(boundaries=lines, paths=allowed, off_limits=off_limits, caveats=caveats)


def _with_planners_boundaries(drafted: Contract, step: Step, survey: Survey) -> Contract:
    """Each item is a glob. They also apply where the user gave the boundaries only in prose."""
    exists = _path_checker(survey)
    drafted = drafted.but(paths_are_a_guess=not drafted.boundaries)
    items = [item.strip() for item in step.boundaries if item.strip() and item not in drafted.boundaries]
    allowed = []
    for item in items:
        for glob in literals.globs_in(item, exists) or [item.strip("`")]:
            allowed.append(_relative_to_root(glob, survey, exists))
    allowed = list(filter(_is_valid, allowed))
    if not items:
        return drafted
    if not any(_could_match(glob, exists, step.outcome) for glob in allowed):
        caveat = f"The planner's boundaries match no path here and were dropped: {text.some(items)}."
        return drafted.but(caveats=[*drafted.caveats, caveat])
    return drafted.but(boundaries=[*drafted.boundaries, *items], paths=allowed, paths_are_a_guess=True)


def _is_valid(glob: str) -> bool:
    try:
        globs.matcher([glob])
    except (ValueError, re.error):
        return False
    return True


def _path_checker(survey: Survey) -> Exists:
    files = survey.tree.paths

    def exists(path: str) -> bool:
        if not path:
            return False
        path = posixpath.normpath(path).lstrip("/")
        return path == "." or path in files or path in files.folders

    return exists


def _relative_to_root(glob: str, survey: Survey, exists: Exists) -> str:
    """Prefix the project's folder if the glob was written relative to it."""
    first = glob.removeprefix("./").partition("/")[0]
    is_in_folder = survey.folder and not exists(first) and exists(f"{survey.folder}/{first}")
    return posixpath.normpath(f"{survey.folder}/{glob}") if is_in_folder else glob


def _could_match(glob: str, exists: Exists, outcome: str) -> bool:
    """A folder that does not exist is plausible for tests, for a tool's settings, and where the outcome names it."""
    if " " in glob and not literals.is_path(glob, exists):
        return False
    first, nested, _ = glob.removeprefix("./").lstrip("/").partition("/")
    may_be_new = first.startswith(".") or paths.is_test(glob) or first.lower() in outcome.lower()
    return not nested or "*" in first or exists(first) or may_be_new
