"""Every setting. Flags, variables, files, `config` and the docs' table all follow this model."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from dietrich.base import globs
from dietrich.model.record import Record
from dietrich_adapters import secrets

HIDDEN = "[hidden]"


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _globs(patterns: list[str]) -> list[str]:
    try:
        globs.matcher(patterns)
    except re.error as error:
        raise ValueError(str(error)) from None
    return patterns


Words = Annotated[list[str], BeforeValidator(_listed)]
Globs = Annotated[Words, AfterValidator(_globs)]
Command = Annotated[str, Field(pattern=r"^[^\x00]*[^\s\x00][^\x00]*$")]


def about(default: Any, text: str, value: str | None = None, **limits: Any) -> Any:
    """A setting with its line of help, and the name of its value in that help."""
    return Field(default, description=text, title=value, **limits)


class Table(Record):
    model_config = ConfigDict(
        extra="forbid",
        alias_generator=lambda name: name.replace("_", "-"),
        validate_by_name=True,
        allow_inf_nan=False,
    )


class HookSettings(Table):
    test: Command | None = about(None, "A quicker test command for the hooks.", "CMD")
    review: bool = about(False, "Have pre-commit and pre-push ask the reviewer too.")


class Variant(Table):
    adapter: str | None = about(None, "Default: NAME if that is one, and else `command`.")
    command: Command | None = about(None, "The program, in place of the adapter's own.")
    model: str = about("", "The model.")
    arguments: Words = about([], "Further arguments.")
    environment: dict[str, str] = about({}, "Further variables.")
    pty: bool = about(False, "Run the command on a terminal.")


class Settings(Table):
    version: int = about(1, "The format of the settings file.", ge=1, le=1)

    agent: str | None = about(None, "The coding agent. Default: the first that is logged in.", "NAME[:MODEL]")
    planner: str | None = about(None, "Who drafts the contract. Default: the agent.", "NAME|none")
    reviewer: str | None = about(None, "Who reviews the change. Default: the agent.", "NAME|none")
    agent_command: Command | None = about(None, "Any program as the agent, with the brief on stdin.", "CMD")
    agents: dict[str, Variant] = about({}, "Further agents, by name.")
    agent_network: bool = about(False, "Let the agent reach the network.")
    agent_commands: Words = about([], "A further command that the agent may run.", "CMD")

    test: Command | None = about(None, "The test command. Default: found in the repository.", "CMD")
    checks: dict[str, Command] = about({}, "Further commands that must pass, by name.")
    test_timeout: float = about(1800, "The time for one run of a check.", "SECONDS", gt=0)
    carry: Words = about([], "An ignored file that tests need, copied into each checkout.", "GLOB")
    setup: Command | None = about(None, "A command that is run once in each checkout.", "CMD")
    before_test: Command | None = about(None, "A command that is run before each run of a check.", "CMD")
    after_test: Command | None = about(None, "A command that is run after it, however it ended.", "CMD")
    parallel_tests: bool = about(False, "Let several suites run at the same time in this repository.")
    skip_tests_for: Globs = about([], "Skip the suite when only such paths change.", "GLOB")
    cache: bool = about(True, "Reuse the results for a tree that was tested before.")
    only: Globs = about([], "Paths that may change. Default: all.", "GLOB")
    protect: Globs = about([], "Further paths that change only with a person's consent.", "GLOB")
    require_proof: bool = about(False, "A change to source needs a test that fails without it.")
    allow_test_changes: Globs = about([], "Old tests in these paths may stop holding.", "GLOB")
    allow_known_failures: bool = about(False, "Tolerate tests that fail on the base in the same way.")

    min_severity: Literal["blocker", "major", "minor"] = about(
        "minor", "Leave out a reviewer's findings below blocker, major or minor.", "NAME"
    )
    review_ignore: Globs = about([], "Paths that no reviewer reads.", "GLOB")
    review_instructions: dict[str, str] = about({}, "For each glob, what the reviewer is to mind there.")
    dismissed: Words = about([], "Fingerprints of findings that the team has dismissed.")

    max_rounds: int = about(5, "How often the agent may try.", "N", ge=1)
    timeout: float = about(1800, "The time for one call of an agent.", "SECONDS", gt=0)
    budget: float | None = about(None, "Stop when the run has cost this much.", "USD", gt=0)
    max_tokens: int | None = about(None, "Stop when the run has used so many tokens.", "N", gt=0)
    max_time: float | None = about(None, "Pause when the run has taken so long.", "SECONDS", gt=0)
    silence: float | None = about(None, "Start a working agent afresh when it shows no sign of life.", "SECONDS", gt=0)
    fallback: Words = about([], "The next agent, when one reaches its usage limit.", "NAME[:MODEL]")
    limit_wait: float | None = about(
        None, "The longest wait for a usage limit's end. Default: 10 minutes; detached, 6 hours.", "SECONDS", ge=0
    )
    notify: Command | None = about(None, "A command that gets the verdict as JSON when a run ends.", "CMD")
    branch: bool = about(False, "Leave the commit on a branch of its own.")
    include_dirty: bool = about(False, "Start from your uncommitted work, and land on a branch.")
    yes: bool = about(False, "Go on without showing the contract.")

    profile: str | None = about(
        None, "A folder of settings, SOUL.md and notes. Not from a repository.", "NAME", pattern=r"^\w[\w.-]*$"
    )
    soul: str | None = about(None, "The SOUL.md that sets the tone. Not from a repository.", "FILE")
    personality: str | None = about(None, "A tone to lay over it.", "NAME|off")
    language: str | None = about(None, "Of the models' text. Default: the task's.", "NAME", pattern=r"^[\w -]{2,30}$")
    grudge: bool = about(False, "Keep a register of rude tasks. Not from a repository.")

    strict: bool = about(False, "Have the hook and the bot fail as `check` and `review` would.")
    hook: HookSettings = Field(default_factory=HookSettings)
    pr: bool = about(False, "Push the green branch, and open a pull request.")
    forge: Literal["github", "gitlab", "gitea"] | None = about(
        None, "github, gitlab or gitea. Default: from CI or the remote.", "NAME"
    )
    api_url: str | None = about(None, "The address of the forge's API.", "URL")
    repo: str | None = about(None, "The repository's name on the forge.", "OWNER/NAME")
    bot_login: str | None = about(None, "The name under which the bot comments, if its token cannot ask.")

    @property
    def names_a_script(self) -> bool:
        return bool(self.agent_command) or any(variant.command for variant in self.agents.values())

    def without_secrets(self) -> Self:
        """Return the settings as they may be shown and stored."""
        return self._with_variables(lambda _, name, value: HIDDEN if secrets.is_secret(name, value) else value)

    @property
    def lacks_secrets(self) -> bool:
        return any(HIDDEN in variant.environment.values() for variant in self.agents.values())

    def with_secrets_of(self, current: "Settings") -> Self:
        """Fill the hidden values of stored settings in. A variable that `current` no longer has is dropped."""

        def restored(agent: str, name: str, value: str) -> str | None:
            return current.agents.get(agent, Variant()).environment.get(name) if value == HIDDEN else value

        return self._with_variables(restored)

    def _with_variables(self, value_for: Callable[[str, str, str], str | None]) -> Self:
        agents = {}
        for agent, variant in self.agents.items():
            values = {name: value_for(agent, name, value) for name, value in variant.environment.items()}
            kept = {name: value for name, value in values.items() if value is not None}
            agents[agent] = variant.but(environment=kept)
        return self.but(agents=agents)

    @property
    def reason_for_own_branch(self) -> str | None:
        """Why the commit is not for the user's branch, if so."""
        if self.include_dirty:
            return "it holds your uncommitted work"
        return f"--{'pr' if self.pr else 'branch'} asked for that" if self.branch or self.pr else None
