"""Checks git, the agents and the test command, and names the remedy for each fault."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal, NamedTuple

from dietrich.agents import choose, traits
from dietrich.base import text
from dietrich.base.errors import DietrichError
from dietrich.checkouts import carry, confinement
from dietrich.git import Repo
from dietrich.git.command import execute
from dietrich.model.events import Emit
from dietrich.model.settings import Settings
from dietrich.project import anywhere, open_project
from dietrich.suites.base import Base
from dietrich.voice import memory, soul
from dietrich_adapters.agents.protocol import Abilities, Agent


class Check(NamedTuple):
    state: Literal["ok", "note", "fault"]
    topic: str
    found: str
    remedy: str = ""


class AgentState(NamedTuple):
    check: Check
    is_installed: bool
    abilities: Abilities


class Diagnosis(NamedTuple):
    checks: list[Check]
    agents: dict[str, AgentState]

    @property
    def healthy(self) -> bool:
        return all(check.state != "fault" for check in self.checks)


def diagnose(flags: Mapping[str, Any], emit: Emit) -> Diagnosis:
    git = Check("ok", "git", execute(Path(), "--version").text.removeprefix("git "))
    try:
        repo, settings = anywhere(flags)
        agents = _agents(settings)
        voice = Check("ok", "voice", describe_voice(repo, settings))
    except DietrichError as error:
        return Diagnosis([git, Check("fault", "settings", error.cause, error.remedy)], {})
    sandbox = _sandbox(settings)
    return Diagnosis([git, *_agent_checks(agents, settings), voice, sandbox, *_repository(flags, emit)], agents)


def describe_voice(repo: Repo | None, settings: Settings) -> str:
    """Say which SOUL.md and which memory are in use."""
    found = soul.find(settings, repo.root if repo else None).file
    named = "the built-in SOUL.md" if found == soul.BUILT_IN else found
    files = f"{named}; memory in {memory.of_user(settings.profile).file}"
    return f"profile {settings.profile}: {files}" if settings.profile else files


def _chosen(settings: Settings) -> set[str]:
    return {spec.partition(":")[0] for spec in (settings.agent, settings.planner, settings.reviewer) if spec} - {"none"}


def _agents(settings: Settings) -> dict[str, AgentState]:
    choose.check_names(settings)
    names = dict.fromkeys([*choose.known(settings), *sorted(_chosen(settings))])
    with ThreadPoolExecutor() as pool:
        return dict(zip(names, pool.map(lambda name: _agent(name, settings), names), strict=True))


def _agent_checks(agents: dict[str, AgentState], settings: Settings) -> Iterator[Check]:
    """An agent that does not work is only a note, unless the user needs it."""
    needed = _chosen(settings)
    if not settings.agent and all(agent.check.state == "fault" for agent in agents.values()):
        needed |= {name for name, agent in agents.items() if agent.is_installed} or set(agents)  # Any one would do.
    for name, (check, _, _) in agents.items():
        yield check._replace(state="note") if check.state == "fault" and name not in needed else check


def _agent(name: str, settings: Settings) -> AgentState:
    agent = choose.named(name, settings)
    presence = agent.presence()
    found = f"{presence.version}, {'logged in' if presence.logged_in else 'login not checked'}"
    if not presence.version:
        remedy = f"Install it: {agent.install}" if agent.install else "Check its command."
        check = Check("fault", name, "not installed", remedy)
    elif fault := traits.version_fault(agent):
        check = Check("fault", name, fault, f"Update it: {agent.install}")
    elif presence.logged_in is False:
        check = Check("fault", name, f"{presence.version}, not logged in", f"Log in: {agent.login}.")
    elif fault := agent.sandbox_fault():
        check = Check("fault", name, f"{found}; {fault}", "Allow user namespaces here, or use another agent.")
    else:
        check = _working_agent(agent, presence.version, found)
    return AgentState(check, bool(presence.version), agent.abilities)


def _working_agent(agent: Agent, version: str, found: str) -> Check:
    found += f", {agent.confinement}"
    remarks = []
    if payer := traits.payer(agent):
        found += f". Its calls are billed to {payer.name}."
    if missing := traits.missing_for_sandbox(agent):
        remarks.append(
            f"It may run only the repository's toolchain. To let it run any command in a sandbox, {missing}."
        )
    if agent.tested and version != agent.tested:
        remarks.append(f"This version was never tested; {agent.tested} was.")
    return Check("ok", agent.options.name, found, " ".join(remarks))


def _sandbox(settings: Settings) -> Check:
    try:
        sandbox = confinement.choose(settings)
    except DietrichError as error:
        return Check("note" if settings.sandbox is False else "fault", "sandbox", error.cause, error.remedy)
    if settings.sandbox is False:
        return Check("ok", "sandbox", f"off, so tests run with your rights; --sandbox would use {sandbox.name}")
    return Check("ok", "sandbox", sandbox.name, confinement.limits(sandbox, settings))


def _repository(flags: Mapping[str, Any], emit: Emit) -> Iterator[Check]:
    try:
        project = open_project(flags, emit, is_foreign=True)
    except DietrichError as error:
        yield Check("note", "repository", error.cause, error.remedy)
        return
    try:
        yield Check("ok", "identity", project.repo.identity())
    except DietrichError as error:
        yield Check("fault", "identity", error.cause, error.remedy)
    try:
        with project:
            head = project.repo.head()
            yield from _suites(project.base(head, project.repo.tree_of(head)))
    except DietrichError as error:
        yield Check("fault", "tests", error.cause, error.remedy)


def _suites(base: Base) -> Iterator[Check]:
    for baseline in base.baselines():
        result = baseline.result
        found = " ".join([f"{result.summary()}. It was chosen because {baseline.reason}.", *baseline.caveats])
        if baseline.fault:
            yield Check("fault", "tests", baseline.fault.cause, baseline.fault.remedy)
        elif baseline.no_tests:
            yield Check("note", "tests", found, "There are no tests yet, so no change to this source can be green.")
        elif result.clean:
            yield Check("ok", "tests", found)
        else:
            remedy = "It fails before any change. A run's plan sets that aside; `check` needs --allow-known-failures."
            yield Check("note", "tests", found, remedy)
    carried = carry.files(base.origin.repo.root, [*base.origin.settings.carry, *base.generated])
    yield Check("ok", "carried", text.some(sorted({*carried, *base.origin.example_copies})) or "no ignored file")
