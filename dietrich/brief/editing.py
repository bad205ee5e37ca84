"""Reads a plan back after the user has edited its text."""

import re

from dietrich.base.errors import UsageError
from dietrich.brief import draft, labels
from dietrich.brief.answer import Step
from dietrich.model.contract import Contract
from dietrich.suites.survey import Survey

_HEADING = re.compile(r"(?im)^[ \t#*]*Step(?:[ \xa0]+(\d+))?[ \t*:]*$")
_ABOUT_THE_BASE = {"unrelated_failures", "is_planned"}


def edited(words: str, before: list[Contract], survey: Survey) -> list[Contract]:
    """Return the steps in their new order. The number in a heading says which step it was."""
    start, *rest = _HEADING.split(words)
    sections = [("1" if not rest else "", start), *zip(rest[::2], rest[1::2], strict=True)]
    by_number = {str(position): contract for position, contract in enumerate(before, 1)}
    first = before[0]
    new_step = Contract(**first.model_dump(include={"task", "steering", "ticket", "language", *_ABOUT_THE_BASE}))
    steps = []
    for number, section in sections:
        if section.strip():
            steps.append(_edited_step(section, by_number.get(number, new_step), survey))
    if not steps:
        raise UsageError("No step is left.", "Keep at least one, or stop.")
    return [steps[0].but(later=first.later, warnings=first.warnings), *steps[1:]]


def _edited_step(words: str, before: Contract, survey: Survey) -> Contract:
    """What the user changed counts as written by them. A line that they left keeps its meaning."""
    written = labels.read(words)
    verification = written.fields.get("verification", [])
    unchanged = [line for line in verification if line in before.verification]
    written.fields["verification"] = [line for line in verification if line not in unchanged]
    known = [*before.commands, *(command.line for command in survey.commands)]
    after = draft.contract(written, Step(outcome=written.headline), survey, known)
    if not after.outcome:
        raise UsageError("A step has no outcome.", "Give it one, or delete the whole step.")
    if after.outcome == " ".join(before.outcome.split()):
        after = after.but(subject=before.subject, commit_type=before.commit_type, why=before.why)
    if after.boundaries == before.boundaries:
        after = after.but(paths=before.paths, paths_are_a_guess=before.paths_are_a_guess)
    commands = []
    caveats = []
    for line in unchanged:
        commands += [
            command for command in before.commands if line in (command, f"$ {command}") or f"`{command}`" in line
        ]
        if draft.caveat_on_prose(line) in before.caveats:
            caveats.append(draft.caveat_on_prose(line))
    kept = {"task", "notes", "steering", "tests_first", "may_change", "proposed", "ticket", "language"}
    kept |= _ABOUT_THE_BASE | {"repairs_tests", "planners_commands"}
    return after.but(
        verification=verification,
        commands=[*commands, *after.commands],
        caveats=[*caveats, *after.caveats],
        **before.model_dump(include=kept),
    )
