"""Chooses the sandbox, and decides what the project's commands may do in it."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple, Self

from dietrich.base import text
from dietrich.base.errors import Inconclusive, UsageError
from dietrich.base.folders import user_folder
from dietrich.checkouts import slots
from dietrich.git import Repo
from dietrich.model.result import unreachable_service
from dietrich.model.settings import Settings
from dietrich.model.wording import IN_A_SANDBOX
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS, diagnose
from dietrich_adapters.sandboxes import hidden, home, registry, servers
from dietrich_adapters.sandboxes.protocol import TMP, Access, Sandbox, without

MEMORY_OF_A_MUTANT = 2 << 30
WITHOUT_A_SANDBOX = "give `--no-sandbox` or set `sandbox = false`, which lets the code run with your rights"
_DENIED = re.compile(r"(?i)read-only file system|permission denied|operation not permitted|\b(EROFS|EACCES|EPERM)\b")
GrantKind = Literal["network", "variable", "socket", "port"]


class Grant(NamedTuple):
    """Something that confined tests get only if the base's tests need it."""

    kind: GrantKind
    name: str = ""

    def __str__(self) -> str:
        return f"the {self.kind} {self.name}".strip()


NETWORK = Grant("network")


class NotConfinable(Inconclusive):
    """The user may agree to do without the sandbox."""

    def __init__(self, what: Literal["machine", "suite"], cause: str, remedy: str, detail: str = "") -> None:
        super().__init__(cause, remedy, "sandbox", detail)
        self.what = what


def choose(settings: Settings) -> Sandbox:
    """Return the first sandbox that starts here."""
    candidates = registry.candidates(settings.sandbox_kind)
    faults: dict[str, str] = {}
    for sandbox in candidates:
        if not (fault := sandbox.fault(settings.sandbox_network)):
            return sandbox
        faults.setdefault(sandbox.name, f"{sandbox.name} cannot start here: {text.one_line(fault, 300).rstrip('.')}.")
    other_way = "leave out `sandbox-kind`" if settings.sandbox_kind else WITHOUT_A_SANDBOX
    cause = f"There is no sandbox. {' '.join(faults.values())}"
    raise NotConfinable("machine", cause, f"{candidates[0].remedy}, or {other_way}.")


def limits(sandbox: Sandbox, settings: Settings) -> str:
    """Say what this sandbox cannot stop."""
    possible = ["read the repository, your toolchains and what lies outside your home folder and /tmp"]
    possible += sandbox.limits(settings.sandbox_network)
    if settings.sandbox_writable:
        possible.append(f"write to {text.some(settings.sandbox_writable)}")
    who = "All commands" if settings.sandbox_network else "Installs, `setup` and commit hooks"
    return f"Under {sandbox.name} a test can still {'; '.join(possible)}. {who} have the network."


@dataclass(frozen=True)
class Confinement:
    sandbox: Sandbox
    settings: Settings
    repo: Repo
    needed: tuple[Path, ...]
    """The user's repository, packages and programs. They can be read even in the home folder."""
    grants: frozenset[Grant]
    memory: int | None = None
    """The most bytes for each process."""
    may_install: bool = True
    """Installs and `setup` get the network, and the logins for the user's registries."""
    has_logins: bool = False
    tried_ports: set[int] | None = field(default=None, compare=False)
    """Each port of the user's to which a command connects is added to this."""

    def __post_init__(self) -> None:
        for path in self.settings.sandbox_writable:
            if not _existing([path]):
                raise UsageError(f"`sandbox-writable` names {path}, which does not exist.", "Make it, or leave it out.")

    def granting(self, grants: Iterable[Grant]) -> Self:
        return replace(self, grants=self.grants.union(grants))

    def for_installs(self) -> Self:
        return replace(self.granting([NETWORK]), has_logins=True) if self.may_install else self

    def for_hooks(self, commands: list[str]) -> Self:
        """A hook manager installs its hooks on their first run, and a hook may call the scripts beside it."""
        folders = [path.parent for path in home.named_in(commands) if path.parent != Path.home()]
        needed = (*self.needed, *_existing([*home.named_in(commands), *folders]))
        return replace(self.granting([NETWORK]), needed=needed)

    def for_mutants(self, is_sound: bool) -> Self:
        """They reach no server or folder of the user's. Only the code without the mistake may install packages."""
        if self.settings.sandbox_network and (fault := self.sandbox.fault(network=False)):
            raise Inconclusive(f"The network cannot be turned off: {fault}.", f"{self.sandbox.remedy}.", "sandbox")
        variables = frozenset(grant for grant in self.grants if grant.kind == "variable")
        settings = self.settings.but(sandbox_writable=[])
        return replace(self, settings=settings, grants=variables, memory=MEMORY_OF_A_MUTANT, may_install=is_sound)

    def closed_ports(self) -> list[Grant]:
        """Return those on which a server of this computer listens."""
        listening = [Grant("port", str(port)) for port in sorted(servers.ports())]
        return [grant for grant in listening if grant not in self.grants]

    def possible_grants(self) -> list[Grant]:
        """Return what the base's tests may turn out to need."""
        secret = _existing(hidden.paths())
        sockets = [path for path in servers.socket_files() if not any(map(path.is_relative_to, secret))]
        found = self.closed_ports()
        found += [Grant("socket", str(path)) for path in sorted(sockets)]
        found += [Grant("variable", name) for name in hidden.key_variables() if name not in self.settings.pass_env]
        if "sandbox_network" not in self.settings.model_fields_set:
            found.append(NETWORK)
        return [grant for grant in found if grant not in self.grants]

    def _granted(self, kind: GrantKind) -> list[str]:
        return sorted(grant.name for grant in self.grants if grant.kind == kind)

    @property
    def keeps_jobs_apart(self) -> bool:
        """Each job has its own ports and folders, and reaches no server of the user's."""
        reaches_out = any(grant.kind != "variable" for grant in self.grants) or self.settings.sandbox_writable
        return not reaches_out and self.sandbox.has_own_network

    @property
    def reach(self) -> str:
        named = [grant for grant in sorted(self.grants) if grant.kind != "port" or NETWORK not in self.grants]
        if NETWORK in named or not named:
            return text.some(list(map(str, named)), 10) or "no network"
        return f"no network, but with {text.some(list(map(str, named)), 10)}"

    @property
    def summary(self) -> str:
        return f"{IN_A_SANDBOX}: {self.sandbox.name}, with {self.reach}"

    @property
    def stamp(self) -> object:
        """All of it that a result may depend on."""
        settings = self.settings
        paths = settings.sandbox_writable, settings.sandbox_readable, settings.sandbox_hidden
        return limits(self.sandbox, settings), paths, sorted(self.grants)

    def access(self, writable: Sequence[Path], readable: Sequence[Path] = ()) -> Access:
        """If a secret folder holds something that the commands need, such as the repository, the rest is hidden."""
        settings = self.settings
        may_write = _existing([*writable, slots.sandbox_cache(self.repo), *settings.sandbox_writable])
        sockets = _existing(self._granted("socket"))
        passed = [path for name in settings.pass_env for path in hidden.named_by(name)]
        allowed = [*_existing([*settings.sandbox_readable, *passed, *self._logins()]), *sockets]
        own = _existing([self.repo.root, self.repo.common_dir, *home.dietrich_itself(), *readable])
        users_env_files = [file for file in self.repo.root.glob(".env*") if file.is_file()]
        secret = _existing([*hidden.paths(), user_folder(), *settings.sandbox_hidden, *users_env_files])
        # What listens in a checkout is the commands' own.
        secret += [path for path in servers.socket_files() if not any(map(path.is_relative_to, may_write))]
        parts = {part for path in secret for part in without(path, [*may_write, *own, *allowed])}
        # A variable such as XDG_RUNTIME_DIR may name the home folder or a device, for want of a better value.
        parts = {part for part in parts if not Path.home().resolve().is_relative_to(part) and not part.is_char_device()}
        private = [folder for folder in home.private_folders() if folder not in (*own, *allowed)]
        may_read = [*own, *allowed, *(path for path in self.needed if path not in private)]
        # In /tmp, the files beside a needed one belong to the same piece of work.
        may_read += [TMP / path.relative_to(TMP).parts[0] for path in may_read if TMP in path.parents]
        return Access(
            writable=may_write,
            hidden=sorted(parts),
            network=NETWORK in self.grants,
            private=private,
            readable=[path for path in may_read if path not in private],
            ports=list(map(int, self._granted("port"))),
            sockets=[*sockets, *_existing(servers.NAME_SERVICES)],
            is_strict=self.memory is not None,
        )

    def _logins(self) -> list[Path]:
        """Return the registry settings that are shown although they hold a login."""
        if not self.has_logins:
            return []
        in_project = [self.repo.root / name for name in hidden.REGISTRY_SETTINGS]
        in_home = [place for name in hidden.REGISTRY_SETTINGS for place in hidden.places(name)]
        return _existing([*in_project, *in_home, *hidden.named_by("NETRC")])

    def make_home(self, temporary: Path, access: Access) -> None:
        """A hidden file gets no link, because some tools stop if they may not read one."""
        tools = {name: path for name, path in home.known_tools().items() if path.resolve() not in access.hidden}
        for path in map(os.path.expanduser, [*self.settings.sandbox_readable, *self.settings.sandbox_writable]):
            if Path.home() in Path(path).parents:
                tools[str(Path(path).relative_to(Path.home()))] = Path(path)
        home.fill(temporary / "home", tools)

    def environment(self, env: Mapping[str, str], temporary: Path) -> dict[str, str]:
        """Take out the user's keys, and send each tool to the folders that it may write to."""
        withheld = set(hidden.variables()).difference(self.settings.pass_env, self._granted("variable"))
        if self.has_logins:
            withheld = {name for name in withheld if not hidden.is_for_a_registry(name, self._logins())}
        confined = {name: value for name, value in env.items() if name not in withheld}
        confined |= {"HOME": str(temporary / "home"), **dict.fromkeys(["TMPDIR", "TMP", "TEMP"], str(temporary))}
        cache = slots.sandbox_cache(self.repo)
        for ecosystem in ECOSYSTEMS:
            ecosystem.use_cache(confined, cache, NETWORK in self.grants)
        own_caches = [name for name in confined if env.get(name) in self.settings.sandbox_writable and name != "HOME"]
        confined |= {name: env[name] for name in own_caches}
        kept = {name: value for name, value in confined.items() if name not in home.MOVING_VARIABLES}
        return kept | {"XDG_CACHE_HOME": str(cache)}

    def advice(self, output: str) -> str | None:
        """Name the settings that may help, if a failure looks as if the sandbox caused it."""
        is_denied = _DENIED.search(output)
        ways = ["`sandbox-writable` and `sandbox-readable` open further paths"] if is_denied else []
        if NETWORK not in self.grants and (is_denied or unreachable_service(output) or diagnose(output, "network")):
            ways.append("`sandbox-ports` opens ports of this computer, and `sandbox-network` the network")
        return f"{'. '.join(ways)}." if ways else None


def _existing(paths: Iterable[Path | str]) -> list[Path]:
    """`os.path` does not raise for a folder that the user may not enter."""
    real = (os.path.realpath(os.path.expanduser(path)) for path in paths)  # noqa: PTH111
    return [Path(path) for path in real if os.path.exists(path)]  # noqa: PTH110
