"""Reads a plan back after the user has edited its text."""

import re

from dietrich.base.errors import UsageError
from dietrich.brief import draft, labels
from dietrich.brief.answer import Step
from dietrich.model.contract import Contract
from dietrich.suites.survey import Survey

_HEADING = re.compile(r"(?im)^[ \t#*]*Step(?:[ \xa0]+(\d+))?[ \t*:]*$")


def edited(words: str, before: list[Contract], survey: Survey) -> list[Contract]:
    """Return the steps in their new order. The number in a heading says which step it was."""
    start, *rest = _HEADING.split(words)
    sections = [("1" if not rest else "", start), *zip(rest[::2], rest[1::2], strict=True)]
    by_number = {str(position): contract for position, contract in enumerate(before, 1)}
    first = before[0]
    steps = [
        _edited_step(section, by_number.get(number) or Contract(task=first.task, steering=first.steering), survey)
        for number, section in sections
        if section.strip()
    ]
    if not steps:
        raise UsageError("No step is left.", "Keep at least one, or stop.")
    return [steps[0].but(later=first.later, warnings=first.warnings), *steps[1:]]


def _edited_step(words: str, before: Contract, survey: Survey) -> Contract:
    """Every line now counts as written by the user, except for boundaries that were left as they were."""
    written = labels.read(words)
    after = draft.contract(written, Step(outcome=written.headline), survey, [])
    if not after.outcome:
        raise UsageError("A step has no outcome.", "Give it one, or delete the whole step.")
    if after.outcome == " ".join(before.outcome.split()):
        after = after.but(subject=before.subject, why=before.why)
    return after.but(
        task=before.task,
        notes=before.notes,
        steering=before.steering,
        tests_first=before.tests_first,
        paths_are_a_guess=before.paths_are_a_guess and after.paths == before.paths,
    )
