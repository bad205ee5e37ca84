"""Every setting. Flags, variables, files, `config` and the docs' table are all derived from this model."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from dietrich.base import globs
from dietrich.model.record import Record
from dietrich_adapters import secrets

HIDDEN = "[hidden]"
NOT_GIVEN = object()
"""As a value for `Settings.but`, this puts a setting back to its default."""
LONGEST_STOP_HOOK = 3600
_NOT_STORED = "[hidden secret]"
_COMMANDS = ("test", "checks", "setup", "before_test", "after_test", "notify", "agent_command")


def _without_secrets(command: Any) -> Any:
    if isinstance(command, dict):
        return {name: _without_secrets(check) for name, check in command.items()}
    return command and secrets.scrub(command, _NOT_STORED)


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _validate_globs(patterns: list[str]) -> list[str]:
    try:
        globs.matcher(patterns)
    except re.error as error:
        raise ValueError(str(error)) from None
    return patterns


def _validate_paths(paths: list[str]) -> list[str]:
    if not all(path.startswith(("/", "~")) and "\0" not in path for path in paths):
        raise ValueError("each path must start with / or ~")
    return paths


Words = Annotated[list[str], BeforeValidator(_as_list)]
Globs = Annotated[Words, AfterValidator(_validate_globs)]
Paths = Annotated[Words, AfterValidator(_validate_paths)]
Command = Annotated[str, Field(pattern=r"^[^\x00]*[^\s\x00][^\x00]*$")]


def setting(default: Any, text: str, metavar: str | None = None, **limits: Any) -> Any:
    """Define a setting. `text` is its help, and `metavar` names its value in --help."""
    return Field(default, description=text, title=metavar, **limits)


class Table(Record):
    model_config = ConfigDict(
        extra="forbid",
        alias_generator=lambda name: name.replace("_", "-"),
        validate_by_name=True,
        allow_inf_nan=False,
    )


class HookSettings(Table):
    test: Command | None = setting(None, "A quicker test command for the hooks.", "CMD")
    review: bool = setting(False, "Also run the reviewer in the pre-commit and pre-push hooks.")
    stop_timeout: float = setting(
        540, "The stop hook gives up after this long, and says so.", "SECONDS", gt=0, le=LONGEST_STOP_HOOK
    )


class Variant(Table):
    adapter: str | None = setting(None, "The adapter. Default: NAME if it is an adapter, and else `command`.")
    command: Command | None = setting(None, "The program to run instead of the adapter's default.")
    model: str = setting("", "The model that the agent uses.")
    arguments: Words = setting([], "Extra arguments for the program.")
    environment: dict[str, str] = setting({}, "Extra environment variables for the program.")
    pty: bool = setting(False, "Run the command in a pseudo-terminal.")


class Settings(Table):
    version: int = setting(1, "The version of the settings file's format.", ge=1, le=1)

    agent: str | None = setting(
        None, "The coding agent, such as claude or codex. Default: the first that is logged in.", "NAME[:MODEL]"
    )
    planner: str | None = setting(None, "The agent that plans the work. Default: the coding agent.", "NAME|none")
    reviewer: str | None = setting(None, "The agent that reviews the change. Default: the coding agent.", "NAME|none")
    agent_command: Command | None = setting(None, "Use this program as the agent. It gets its prompt on stdin.", "CMD")
    agents: dict[str, Variant] = setting({}, "Your own agents, by name.")
    agent_network: bool = setting(False, "Let the agent reach the network.")
    agent_commands: Words = setting([], "An extra command that the agent may run.", "CMD")

    test: Command | None = setting(None, "The test command. Default: the one found in the repository.", "CMD")
    checks: dict[str, Command] = setting({}, "Extra commands that must pass, by name.")
    test_timeout: float = setting(1800, "The time limit for one run of the tests or of a check.", "SECONDS", gt=0)
    carry: Words = setting([], "Git-ignored files that the tests need. They are copied into each checkout.", "GLOB")
    pass_env: Words = setting(
        [], "Variables that the tests get, though Dietrich withholds model keys, and the sandbox all keys.", "NAME"
    )
    setup: Command | None = setting(
        None, "A command that runs once for each tree that is loaded into a checkout.", "CMD"
    )
    before_test: Command | None = setting(None, "A command that runs before each test run or check.", "CMD")
    after_test: Command | None = setting(
        None, "A command that runs after each test run or check, even a failed one.", "CMD"
    )
    parallel_tests: bool = setting(False, "Let several test suites run at the same time in this repository.")
    skip_tests_for: Globs = setting([], "Skip the tests if only these paths change.", "GLOB")
    cache: bool = setting(True, "Reuse earlier results for the same files.")
    only: Globs = setting([], "Let only these paths change.", "GLOB")
    protect: Globs = setting([], "Extra paths that may change only with a person's approval.", "GLOB")
    proof: Literal["off", "normal", "strict"] = setting(
        "normal", "How strictly to judge untested lines, weak tests and new lint: off, normal or strict.", "LEVEL"
    )
    require_proof: bool = setting(False, "Require a test that fails without the change.")
    allow_test_changes: Globs = setting([], "Let old tests in these paths be changed or removed.", "GLOB")
    allow_known_failures: bool = setting(
        False, "Tolerate all that failed in the same way before the change. If you turn it off, nothing is set aside."
    )

    sandbox: bool | None = setting(
        None, "Run the tests, installs and commit hooks in a sandbox. Default: for code that you did not write."
    )
    sandbox_kind: Literal["bubblewrap", "landlock", "sandbox-exec"] | None = setting(
        None, "The sandbox: bubblewrap, landlock or sandbox-exec. Default: the first that starts.", "NAME"
    )
    sandbox_network: bool = setting(
        False, "Let the tests in the sandbox reach the network. Default: if the base's tests need it."
    )
    sandbox_ports: list[Annotated[int, Field(ge=1, le=65535)]] = setting(
        [], "A local port that tests in the sandbox may reach, beyond those that the base needs.", "PORT"
    )
    sandbox_writable: Paths = setting([], "An extra path that commands in the sandbox may write to.", "PATH")
    sandbox_readable: Paths = setting(
        [], "Paths that commands in the sandbox may read, though it would hide them.", "PATH"
    )
    sandbox_hidden: Paths = setting([], "Extra paths that the sandbox hides. A repository cannot set this.", "PATH")

    min_severity: Literal["blocker", "major", "minor"] = setting(
        "minor", "The lowest severity of review findings to report: blocker, major or minor.", "NAME"
    )
    review_ignore: Globs = setting([], "Paths that no reviewer reads.", "GLOB")
    review_instructions: dict[str, str] = setting({}, "Instructions for the reviewer, by glob.")
    dismissed: Words = setting([], "Fingerprints of findings that the team has dismissed.")

    max_steps: int = setting(
        5, "The most commits of a plan, whose further steps are listed for later, and the most of `follow`.", "N", ge=1
    )
    max_rounds: int = setting(5, "How many tries the agent gets for each commit.", "N", ge=1)
    timeout: float = setting(1800, "The time limit for one call of an agent.", "SECONDS", gt=0)
    budget: float | None = setting(None, "Stop when the whole task has cost this much.", "USD", gt=0)
    max_tokens: int | None = setting(None, "Stop when the run has used this many tokens.", "N", gt=0)
    max_time: float | None = setting(None, "Pause when the run has taken this long.", "SECONDS", gt=0)
    silence: float | None = setting(None, "Restart the coding agent if it is silent this long.", "SECONDS", gt=0)
    fallback: Words = setting([], "The agent to switch to when one reaches its usage limit.", "NAME[:MODEL]")
    limit_wait: float | None = setting(
        None,
        "How long to wait for a usage limit to reset. Default: 10 minutes, or 6 hours if detached.",
        "SECONDS",
        ge=0,
    )
    notify: Command | None = setting(None, "A command that gets the verdict as JSON when a run ends.", "CMD")
    branch: bool = setting(False, "Commit on a new branch, not on yours.")
    signoff: bool = setting(False, "Add your Signed-off-by line to the commit message.")
    include_dirty: bool = setting(False, "Start from your uncommitted work, and commit on a new branch.")
    yes: bool = setting(False, "Start without asking you to confirm the plan.")

    profile: str | None = setting(
        None,
        "Use this profile: a folder of settings, SOUL.md and notes. A repository cannot set this.",
        "NAME",
        pattern=r"^\w[\w.-]*$",
    )
    soul: str | None = setting(
        None, "The file that sets the planner's and reviewer's tone. A repository cannot set this.", "FILE"
    )
    personality: str | None = setting(None, "A tone that is added to SOUL.md.", "NAME|off")
    language: str | None = setting(
        None,
        "The language that the planner and reviewer write in. Default: that of the task.",
        "NAME",
        pattern=r"^[\w -]{2,30}$",
    )
    grudge: bool = setting(False, "Keep a register of rude tasks. A repository cannot set this.")

    strict: bool = setting(False, "Make the hook and the bot fail on every verdict but green.")
    hook: HookSettings = Field(default_factory=HookSettings)
    pr: bool = setting(False, "Commit on a new branch, push it, and open a pull request.")
    include_unpushed: bool = setting(False, "Let the pull request also publish your own unpushed commits.")
    forge: Literal["github", "gitlab", "gitea"] | None = setting(
        None, "The forge that hosts the repository: github, gitlab or gitea. Default: detected.", "NAME"
    )
    api_url: str | None = setting(None, "The address of the forge's API.", "URL")
    repo: str | None = setting(None, "The repository's name on the forge.", "OWNER/NAME")
    bot_login: str | None = setting(None, "The bot's user name, if its token cannot look that up.")

    def but(self, **changes: Any) -> Self:
        """`model_fields_set` keeps naming the settings that were given, as against those left at their defaults."""
        values = {name: getattr(self, name) for name in self.model_fields_set} | changes
        return self.model_construct(**{name: value for name, value in values.items() if value is not NOT_GIVEN})

    @property
    def forbids_setting_aside(self) -> bool:
        return "allow_known_failures" in self.model_fields_set and not self.allow_known_failures

    def without_secrets(self) -> Self:
        """Return the settings as they may be shown and stored."""
        hidden = self._with_variables(lambda _, name, value: HIDDEN if secrets.is_secret(name, value) else value)
        return hidden.but(**{name: _without_secrets(getattr(self, name)) for name in self._given_commands})

    @property
    def _given_commands(self) -> set[str]:
        return self.model_fields_set.intersection(_COMMANDS)

    @property
    def lacks_secrets(self) -> bool:
        has_hidden_variable = any(HIDDEN in variant.environment.values() for variant in self.agents.values())
        return has_hidden_variable or bool(self.with_unknown_secret)

    @property
    def with_unknown_secret(self) -> str | None:
        """The name of a command from which a secret was removed when it was stored."""
        return next((name.replace("_", "-") for name in _COMMANDS if _NOT_STORED in str(getattr(self, name))), None)

    def with_secrets_of(self, current: "Settings") -> Self:
        """Fill in the hidden values of stored settings. A variable that `current` no longer has is dropped."""

        def restored(agent: str, name: str, value: str) -> str | None:
            return current.agents.get(agent, Variant()).environment.get(name) if value == HIDDEN else value

        as_stored = current.without_secrets()
        same = [name for name in self._given_commands if getattr(self, name) == getattr(as_stored, name)]
        return self._with_variables(restored).but(**{name: getattr(current, name) for name in same})

    def _with_variables(self, value_for: Callable[[str, str, str], str | None]) -> Self:
        agents = {}
        for agent, variant in self.agents.items():
            values = {name: value_for(agent, name, value) for name, value in variant.environment.items()}
            kept = {name: value for name, value in values.items() if value is not None}
            agents[agent] = variant.but(environment=kept)
        return self.but(agents=agents) if agents else self

    @property
    def has_budget(self) -> bool:
        """Then no agent starts early, because what is left is known only when the work before it has ended."""
        return bool(self.budget or self.max_tokens or self.max_time)

    @property
    def reason_for_own_branch(self) -> str | None:
        """The reason why the commit goes on its own branch, or None if it goes on the user's."""
        if self.include_dirty:
            return "it holds your uncommitted work"
        if self.pr:
            return "--pr asked for that"
        return "--branch asked for that" if self.branch else None
