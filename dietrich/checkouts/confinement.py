"""Chooses the sandbox, and decides what the project's commands may do in it."""

import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import dietrich_adapters
from dietrich.base import text
from dietrich.base.errors import Inconclusive, UsageError
from dietrich.base.folders import user_folder
from dietrich.checkouts import slots
from dietrich.git import Repo
from dietrich.model.result import Result
from dietrich.model.settings import Settings
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS
from dietrich_adapters.sandboxes import hidden, registry
from dietrich_adapters.sandboxes.protocol import Access, Sandbox, without

_DENIED = re.compile(r"(?i)read-only file system|permission denied|operation not permitted|\b(EROFS|EACCES|EPERM)\b")


def choose(settings: Settings) -> Sandbox:
    """Return the first sandbox that starts here."""
    candidates = registry.candidates(settings.sandbox_kind)
    faults = []
    for sandbox in candidates:
        if not (fault := sandbox.fault(settings.sandbox_network)):
            return sandbox
        faults.append(f"{sandbox.name} cannot start here: {text.one_line(fault, 300).rstrip('.')}.")
    other_way = "leave out `sandbox-kind`" if settings.sandbox_kind else "do without `sandbox`"
    cause = f"There is no sandbox. {' '.join(faults)}"
    raise Inconclusive(cause, f"{candidates[0].remedy}, or {other_way}.", "sandbox")


def limits(sandbox: Sandbox, settings: Settings) -> str:
    """Say what this sandbox cannot stop."""
    possible = ["read the files that are not hidden", *sandbox.limits(settings.sandbox_network)]
    if settings.sandbox_writable:
        possible.append(f"write to {text.some(settings.sandbox_writable)}")
    who = "All commands" if settings.sandbox_network else "Installs, `setup` and commit hooks"
    return f"Under {sandbox.name} a test can still {'; '.join(possible)}. {who} have the network."


@dataclass(frozen=True)
class Confinement:
    sandbox: Sandbox
    settings: Settings
    repo: Repo

    def __post_init__(self) -> None:
        for path in self.settings.sandbox_writable:
            if not _existing([path]):
                raise UsageError(f"`sandbox-writable` names {path}, which does not exist.", "Make it, or leave it out.")

    @property
    def summary(self) -> str:
        network = "with the network" if self.settings.sandbox_network else "with no network"
        return f"The tests ran in a sandbox: {self.sandbox.name}, {network}"

    @property
    def limits(self) -> str:
        return limits(self.sandbox, self.settings)

    @property
    def stamp(self) -> object:
        """All of it that a result may depend on."""
        settings = self.settings
        return self.limits, settings.sandbox_writable, settings.sandbox_readable, settings.sandbox_hidden

    def access(self, writable: Sequence[Path], network: bool) -> Access:
        """If a secret folder holds something that the commands need, such as the repository, the rest is hidden."""
        settings = self.settings
        may_write = _existing([*writable, slots.sandbox_cache(self.repo), *settings.sandbox_writable])
        dietrich_itself = [sys.prefix, sys.base_prefix, *dietrich_adapters.__path__]  # Its probes run in the tests.
        needed = [*may_write, *_existing([self.repo.root, self.repo.common_dir, *dietrich_itself])]
        passed = [path for name in settings.pass_env for path in hidden.named_by(name)]
        allowed = _existing([*settings.sandbox_readable, *passed])
        secret = _existing([*hidden.paths(), user_folder(), *settings.sandbox_hidden])
        parts = {part for path in secret for part in without(path, [*needed, *allowed])}
        # A variable such as XDG_RUNTIME_DIR may name the home folder or a device, for want of a better value.
        parts = {part for part in parts if not Path.home().resolve().is_relative_to(part) and not part.is_char_device()}
        return Access(may_write, sorted(part for part in parts if parts.isdisjoint(part.parents)), network)

    def environment(self, env: Mapping[str, str], temporary: Path, access: Access) -> dict[str, str]:
        """Take out the user's keys, and send each tool to the folders that it may write to."""
        withheld = set(hidden.variables()).difference(self.settings.pass_env)
        confined = {name: value for name, value in env.items() if name not in withheld}
        confined |= dict.fromkeys(["TMPDIR", "TMP", "TEMP"], str(temporary))
        if (Path.home() / ".netrc").resolve() in access.hidden:
            confined.setdefault("NETRC", os.devnull)  # Some tools stop if they may not read that file.
        cache = slots.sandbox_cache(self.repo)
        for ecosystem in ECOSYSTEMS:
            ecosystem.use_cache(confined, cache, access.network)
        return confined | {"XDG_CACHE_HOME": str(cache)}

    def advice(self, result: Result) -> str | None:
        """Name the setting that may help, if a failure looks as if the sandbox caused it."""
        if result.clean:
            return None
        network = "`sandbox-network` gives the tests the network, and the servers on this computer"
        files = "`sandbox-writable` and `sandbox-readable` open further paths"
        is_denied = _DENIED.search(result.all_output)
        is_cut_off = not self.settings.sandbox_network and (is_denied or result.lacks_network)
        ways = [*([files] if is_denied else []), *([network] if is_cut_off else [])]
        return f"The sandbox may be why `{result.command}` fails. {'. '.join(ways)}." if ways else None


def _existing(paths: Iterable[Path | str]) -> list[Path]:
    """`os.path` does not raise for a folder that the user may not enter."""
    real = (os.path.realpath(os.path.expanduser(path)) for path in paths)  # noqa: PTH111
    return [Path(path) for path in real if os.path.exists(path)]  # noqa: PTH110
