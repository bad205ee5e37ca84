"""The options that commands share. Most are generated from the settings."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer

from dietrich.model.settings import Settings

RunOption = Annotated[str | None, typer.Option("--run", metavar="RUN", help="A run number. Default: the latest run.")]
Flags = dict[str, Any]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Verbose = Annotated[bool, typer.Option("--verbose", help="Print each step of the work, and the whole verdict.")]
Html = Annotated[
    Path | None, typer.Option("--html", metavar="FILE", dir_okay=False, help="Write the result as one HTML page.")
]
RunArgument = Annotated[str | None, typer.Argument(metavar="RUN", help="A run number. Default: the latest run.")]
Allow = Annotated[
    list[str] | None, typer.Option(metavar="GLOB", help="Let the agent also change these paths. Repeatable.")
]

AGENT = ("agent", "agent_command", "timeout", "budget")
SANDBOX = ("sandbox", "sandbox_kind", "sandbox_network", "sandbox_ports", "sandbox_writable")
GATE = (
    "test", "test_timeout", "only", "allow_test_changes", "allow_known_failures", "proof", "require_proof",
    "cache", *SANDBOX
)  # fmt: skip
VOICE = ("profile", "soul", "personality", "language")
FORGE = ("forge", "api_url", "repo")
BUDGETS = ("max_rounds", "max_tokens", "max_time", "silence", "fallback", "limit_wait")
SECTIONS = {
    "Agents": ("agent", "planner", "reviewer", "min_severity", "agent_command", "agent_network", "agent_commands"),
    "Tests": tuple(name for name in GATE if name not in SANDBOX),
    "Limits": ("budget", "max_steps", "timeout", *BUDGETS),
    "Start and commit": ("yes", "include_dirty", "branch", "signoff", "notify"),
    "Pull requests": ("pr", "include_unpushed", *FORGE),
    "Sandbox": SANDBOX,
    "Tone and language": VOICE,
}
_SECTION_OF = {name: title for title, names in SECTIONS.items() for name in names}
RUN_SETTINGS = tuple(_SECTION_OF)
COMMON = ("agent", "test", "only", "budget", "yes", "branch", "pr")
MOST_WITHOUT_SECTIONS = 5


def with_settings(*names: str, common: tuple[str, ...] = ()) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command one option for each of these settings. Its argument `flags` gets those that the user gave.

    In --help, the `common` ones come first, and the others follow in their sections. A few options need no sections.
    """
    common = common or (names if len(names) <= MOST_WITHOUT_SECTIONS else ())

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        def wrapper(**given: Any) -> None:
            passed = {name: value for name in names if (value := given.pop(name)) is not None and value != []}
            command(flags=passed, **given)

        own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "flags"]
        first = [_option(name, None) for name in names if name in common or name not in _SECTION_OF]
        rest = [_option(name, title) for name, title in _SECTION_OF.items() if name in names and name not in common]
        parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in (*own, *first, *rest)]
        vars(wrapper)["__signature__"] = inspect.Signature(parameters)
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        wrapper.__doc__ = command.__doc__
        return wrapper

    return decorate


def _option(name: str, section: str | None) -> inspect.Parameter:
    """Build the option for a setting. Values stay text, so that `Settings` checks them alike for every source."""
    field = Settings.model_fields[name]
    kind: Any = list[str] if get_origin(field.annotation) is list else str
    if field.annotation in (bool, bool | None):
        kind = bool
    numeric = {int, float} & {field.annotation, *get_args(field.annotation)}
    default = f" Default: {field.default:g}." if numeric and field.default else ""
    has_opposite = field.default is True or name in ("allow_known_failures", "sandbox")
    flag = f"--{field.alias}/--no-{field.alias}" if has_opposite else f"--{field.alias}"
    words = f"{field.description}{default}{' Repeatable.' if get_origin(kind) is list else ''}"
    option = typer.Option(flag, help=words, metavar=field.title, rich_help_panel=section)
    annotation: Any = Annotated[kind | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
