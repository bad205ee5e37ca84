"""The schema of a reviewer's answer. Every claim in it is checked before it counts."""

from difflib import get_close_matches
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator
from pydantic.json_schema import SkipJsonSchema

from dietrich.agents.answers import or_default
from dietrich.base import text
from dietrich.model.verdict import Addition, ProofTest, Severity, Tag

Decision = Literal["approve", "changes", "blocked"]


def _spelled_as(choices: Any) -> BeforeValidator:
    """Forgive letter case, punctuation and a letter too many or too few. Any other word becomes None."""

    def choice(value: object) -> str | None:
        letters = "".join(filter(str.isalpha, str(value).lower()))
        close = get_close_matches(letters, get_args(choices), cutoff=0.9)
        return close[0] if close else None

    return BeforeValidator(choice)


def _asking_for(*names: str) -> ConfigDict:
    """The schema that the model gets requires these fields, though an answer can be read without some of them."""

    def require(schema: dict[str, Any]) -> None:
        schema["required"] = list(names)
        for name in names:
            schema["properties"][name].pop("default", None)

    return ConfigDict(json_schema_extra=require)


class Registration(BaseModel):
    path: str
    content: str


class Test(BaseModel):
    _lenient = field_validator("input", "expected", "registration", mode="wrap")(or_default)

    path: str
    content: str = Field(description="A new file, or what goes to the end of the file if it exists.")
    input: str | None = Field(default=None, description="The call or input that shows the fault, in one line.")
    expected: str | None = Field(default=None, description="The result that the test expects, in one line.")
    registration: Registration | None = Field(default=None, description="Lines for the end of a build file.")

    def stored(self) -> ProofTest:
        return ProofTest(
            path=self.path.removeprefix("./"),
            content=self.content,
            input=text.one_line(self.input or "", 300),
            expected=text.one_line(self.expected or "", 300),
            registration=Addition(**self.registration.model_dump()) if self.registration else None,
        )


class Remark(BaseModel):
    model_config = _asking_for("path", "line", "quote", "severity", "what", "why", "fix")
    _lenient = field_validator("*", mode="wrap")(or_default)

    path: str = ""
    line: int | None = Field(default=None, description="The number in the diff's margin.")
    quote: str = Field(default="", description="The text of that line, or of the lines that the replacement replaces.")
    severity: Annotated[Severity | SkipJsonSchema[None], _spelled_as(Severity)] = None
    what: str = Field(default="", min_length=1)
    why: str = Field(default="The reviewer gave no reason.", min_length=1)
    fix: str = Field(default="The reviewer named no fix.", min_length=1)
    tag: Annotated[Tag | None, _spelled_as(Tag)] = Field(
        default=None, description="Set if the change could be smaller."
    )
    replacement: str | None = Field(default=None, description="Indented code that replaces the quoted lines.")
    lines_saved: int | None = None
    test: Test | None = Field(default=None, description="A test that fails if you are right.")
    is_the_task: bool | None = Field(default=None, description="The change sets out to make this case work.")

    @property
    def is_serious(self) -> bool:
        """A severity that cannot be read counts as major."""
        return self.severity != "minor"


class Answer(BaseModel):
    """The review of one part of a diff."""

    model_config = _asking_for("verdict", "files", "findings")
    _lenient = field_validator("files", "reason", "agreed_test_changes", mode="wrap")(or_default)
    _lenient_message = field_validator("subject", "body", "look_at", mode="wrap")(or_default)

    verdict: Annotated[Decision | SkipJsonSchema[None], _spelled_as(Decision)]
    files: list[str] = Field(default=[], description="Each changed path that you read.")
    findings: list[Remark]
    reason: str | None = Field(default=None, description="If blocked: what a person must decide.")
    agreed_test_changes: list[str] | None = Field(default=None, description="Ids of old tests whose change is right.")
    unmet_subgoals: list[str] | None = None
    subject: str | None = Field(default=None, description="The commit's subject, if the draft's does not fit.")
    body: str | None = Field(default=None, description="The commit's body, if the draft's does not fit.")
    look_at: list[str] | None = Field(default=None, description="One or two places that deserve a person's look.")
