"""The schema of a reviewer's answer. Every claim in it is checked before it counts."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from dietrich.model.verdict import ProofTest, Severity, Tag

_Lower = BeforeValidator(lambda value: value.strip().lower() or None if isinstance(value, str) else value)


class Remark(BaseModel):
    path: str
    line: int | None = Field(description="The number in the diff's margin.")
    quote: str = Field(description="The text of that line, or of the lines that the replacement replaces.")
    severity: Annotated[Severity, _Lower]
    what: str = Field(min_length=1)
    why: str = Field(min_length=1)
    fix: str = Field(min_length=1)
    tag: Annotated[Tag | None, _Lower] = Field(default=None, description="Set if the change could be smaller.")
    replacement: str | None = Field(default=None, description="Indented code that replaces the quoted lines.")
    lines_saved: int | None = None
    test: ProofTest | None = Field(default=None, description="A new file that fails on an assertion if you are right.")


class Answer(BaseModel):
    """The review of one part of a diff."""

    verdict: Annotated[Literal["approve", "changes", "blocked"], _Lower]
    files: list[str] = Field(description="Each changed path that you read.")
    findings: list[Remark]
    reason: str | None = Field(default=None, description="If blocked: what a person must decide.")
    agreed_test_changes: list[str] | None = Field(default=None, description="Ids of old tests whose change is right.")
    unmet_subgoals: list[str] | None = None
