"""The planner's answer. A step needs only its outcome, and the first one its five fields."""

from typing import Annotated, Any, get_args

from pydantic import BaseModel, BeforeValidator, Field, WrapValidator

from dietrich.agents.answers import or_default
from dietrich.model.contract import ChangeKind
from dietrich.model.settings import Words

LONGEST_PLAN = 30


def _flattened(steps: Any) -> Any:
    """A step has the same form as the whole answer, so a planner may give the next step inside it."""
    if not isinstance(steps, list):
        return [steps] if isinstance(steps, dict) else steps
    flat = []
    for step in steps:
        flat.append(step)
        if isinstance(step, dict):
            flat.extend(_flattened(step.get("then")) or [])
    return flat


def _known_kinds(kinds: object) -> list[object]:
    listed = kinds if isinstance(kinds, list) else [kinds]
    return [kind for kind in listed if kind in get_args(ChangeKind)]


_OrNone = WrapValidator(or_default)  # An invalid detail must not make the whole plan invalid.


class Step(BaseModel):
    """The contract for one commit."""

    outcome: str = Field(description="One small result that can be checked.")
    verification: Words = []
    criteria: Words | None = Field(default=None, description="Sentences that a reviewer can check.")
    constraints: Words = []
    boundaries: Words = []
    stop_when: Words = []
    subject: str | None = Field(default=None, description="The commit's subject line.")
    commit_type: Annotated[str | None, _OrNone] = Field(default=None, description="Such as fix, feat or refactor.")
    why: str | None = Field(default=None, description="Why the change is needed, for the commit's body.")
    test_changes: Words | None = Field(default=None, description="Old tests whose expectations the task changes.")
    may_change: Annotated[list[ChangeKind] | None, BeforeValidator(_known_kinds)] = Field(
        default=None, description="What the task itself asks to change."
    )
    unrelated_failures: Words | None = Field(default=None, description="Old failures that the task is not about.")
    repairs_tests: Annotated[bool | None, _OrNone] = None
    only_adds_tests: Annotated[bool | None, _OrNone] = None
    notes: Words | None = Field(default=None, description="What you learnt, for the coding agent.")


class Plan(Step):
    """The contract for the first commit, and the steps that follow it."""

    verification: Words = Field(description="Commands from the survey, one per item.")
    constraints: Words = Field()
    boundaries: Words = Field(description="Globs of the paths that may change, one per item.")
    stop_when: Words = Field()
    then: Annotated[list[Step] | None, BeforeValidator(_flattened)] = None
    warnings: Words | None = Field(default=None, description="What the user must know before the work begins.")
    missing_environment: Annotated[str | None, _OrNone] = None
    test: str | None = Field(default=None, description="A further test command that every step must pass.")
    later: Words | None = Field(default=None, description="What the plan leaves out, each as a task of its own.")
    ticket: Annotated[str | None, _OrNone] = Field(default=None, description="The ticket that the task names.")
    language: Annotated[str | None, _OrNone] = Field(default=None, description="The task's language, such as en.")
    remark: str | None = Field(default=None, description="One sentence for the user.")

    @property
    def steps(self) -> list[Step]:
        return [self, *(self.then or [])]


class RatedPlan(Plan):
    """The contract for the first commit, and the steps that follow it."""

    rudeness: Annotated[int | None, _OrNone] = Field(default=None, description="How rude the task is, 0 to 3.")
    rude_quote: Annotated[str | None, _OrNone] = None
    serious: Annotated[bool | None, _OrNone] = Field(default=None, description="The task is urgent, or about security.")


class Reading(BaseModel):
    """What the user's answer to a stopped run means."""

    unrelated_failures: Words
    asks_for_work: bool = False


def fault_of(plan: Plan) -> str | None:
    if len(plan.steps) > LONGEST_PLAN:
        return f"it has {len(plan.steps)} steps, and at most {LONGEST_PLAN} are allowed"
    empty = [position for position, step in enumerate(plan.steps, 1) if not step.outcome.strip()]
    return f"the outcome of step {empty[0]} is empty" if empty else None
