"""What the commands share: options made from the settings, the place where the user stands, and the last word."""

import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn, Self, TextIO, get_args, get_origin

import typer

from dietrich import config
from dietrich.brief.survey import Survey, project_folder
from dietrich.case import Case
from dietrich.config import Settings
from dietrich.errors import Refusal
from dietrich.events import Emit
from dietrich.git import Repo
from dietrich.ledger import Ledger
from dietrich.report import data, terminal
from dietrich.report.page import Page
from dietrich.report.progress import Progress
from dietrich.verdict import Verdict
from dietrich.voice.language import is_german
from dietrich.workspace import Project, Workspace

if TYPE_CHECKING:
    from dietrich.gate.baseline import Baseline


class Style(StrEnum):
    text = "text"
    json = "json"
    markdown = "markdown"
    sarif = "sarif"
    github = "github"
    code_quality = "gitlab-codequality"


Format = Annotated[Style, typer.Option("--format", metavar="NAME", help=f"One of {', '.join(Style)}.")]
Flags = dict[str, Any]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Number = Annotated[str | None, typer.Argument(metavar="[RUN]", help="A case number. Default: the latest run.")]

AGENT = ("agent", "agent_command", "timeout", "budget")
GATE = ("test", "test_timeout", "only", "allow_test_changes", "allow_known_failures", "require_proof", "cache")
VOICE = ("profile", "soul", "personality", "language")
FORGE = ("forge", "api_url", "repo")
BUDGETS = ("max_rounds", "max_tokens", "max_time", "silence", "fallback", "limit_wait")
A_RUN = "kind != 'review'"
LOOP = (*BUDGETS, "notify", "branch", "include_dirty", "yes", "pr", *FORGE)
RUN = (*AGENT, "planner", "reviewer", "min_severity", "agent_network", "agent_commands", *GATE, *LOOP, *VOICE)


def with_settings(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command one option for each of these settings. Those that were typed arrive in its `flags`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        def wrapper(**given: Any) -> None:
            typed = {name: value for name in names if (value := given.pop(name)) is not None and value != []}
            command(flags=typed, **given)

        own = [one for one in inspect.signature(command).parameters.values() if one.name != "flags"]
        parameters = [one.replace(kind=one.KEYWORD_ONLY) for one in (*own, *map(_option, names))]
        vars(wrapper)["__signature__"] = inspect.Signature(parameters)
        wrapper.__annotations__, wrapper.__doc__ = {one.name: one.annotation for one in parameters}, command.__doc__
        return wrapper

    return decorate


def _option(name: str) -> inspect.Parameter:
    """Values stay text here: the settings check them, in the same words for every source."""
    field = Settings.model_fields[name]
    kind: Any = bool if field.annotation is bool else list[str] if get_origin(field.annotation) is list else str
    numeric = {int, float} & {field.annotation, *get_args(field.annotation)}
    default = f" Default: {field.default:g}." if numeric and field.default else ""
    flag = f"--{field.alias}/--no-{field.alias}" if field.default is True else f"--{field.alias}"
    option = typer.Option(flag, help=f"{field.description}{default}", metavar=field.title, show_default=False)
    annotation: Any = Annotated[kind | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


@dataclass
class Here:
    """The user's repository and settings, read once and before any agent runs."""

    repo: Repo
    folder: str
    settings: Settings
    origins: dict[str, str]

    @classmethod
    def open(cls, flags: Flags | None = None) -> Self:
        repo = Repo.open()
        folder = project_folder(repo)
        return cls(
            repo, folder, *config.load(flags or {}, config.on_disk(repo.root), [repo.root / folder, Path.cwd()], folder)
        )

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.repo.common_dir)

    def workspace(self, head: str | None, base: str, emit: Emit) -> Workspace:
        return Workspace(Project(self.repo, self.ledger, self.settings, self.folder, head, base), emit)

    def baseline(self) -> "Baseline":
        """How the tests fare at HEAD."""
        from dietrich.gate.baseline import establish

        head = self.repo.head()
        survey = Survey(self.repo, self.repo.tree_of(head), self.folder)
        with Progress(quiet=True) as progress, self.workspace(head, survey.tree, progress) as workspace:
            baseline = establish(workspace, survey)
        if baseline.fault:
            raise baseline.fault
        return baseline


def find_run(number: str | None, prefer: str = "1") -> tuple[Repo, Ledger, Case]:
    """With the checkout in which it began, if that is still there."""
    repo = Repo.open()
    ledger = Ledger(repo.common_dir)
    case = ledger.case(number, prefer)
    began = Repo.find(Path(case.root)) if case.root != str(repo.root) and Path(case.root).is_dir() else None
    return began if began and began.common_dir == repo.common_dir else repo, ledger, case


def conclude(verdict: Verdict, as_json: bool, style: Style = Style.text, german: bool = False) -> NoReturn:
    present(verdict, as_json, style, german=german)
    raise typer.Exit(verdict.exit_code)


def say(words: str, case: Case | None, as_json: bool, **more: object) -> None:
    """The answer of a command that judges nothing."""
    if as_json:
        print(data.dumps((case.outcome().model_dump() if case else {}) | more))
    else:
        Page(sys.stdout).line(words)


def conclude_run(case: Case, as_json: bool) -> NoReturn:
    present(verdict := case.outcome(), as_json, german=is_german(case.settings.language, case.task))
    if case.settings.grudge and not (as_json or case.serious or verdict.status == "inconclusive"):
        from dietrich.voice import grudge

        with suppress(Refusal):
            if not grudge.is_out_of_place(case.task) and case.state == "ended" and (words := grudge.last_word()):
                Page(sys.stdout).line(f"\n{words}", "dim")
    raise typer.Exit(verdict.exit_code)


def lenient(verdict: Verdict, strict: bool) -> int:
    """The hook and the bot judge people's work, so they stop only on red."""
    return verdict.exit_code if strict or verdict.status == "red" else 0


def present(
    verdict: Verdict,
    as_json: bool = False,
    style: Style = Style.text,
    stream: TextIO | None = None,
    german: bool = False,
) -> None:
    if as_json or style == Style.json:
        print(data.dumps(verdict.model_dump()))
    elif style != Style.text:
        from dietrich.report.formats import FORMATS

        print(FORMATS[style](verdict))
    else:
        if verdict.run and sys.stderr.isatty():
            print(file=sys.stderr)
        terminal.verdict(Page(stream or sys.stdout), verdict, german=german)
