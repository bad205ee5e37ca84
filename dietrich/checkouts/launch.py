"""Starts the project's own code, in the sandbox if there is one. Tests, installs, services and hooks all start here."""

import os
import re
import shlex
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import filterfalse
from pathlib import Path

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.checkouts.confinement import Confinement
from dietrich.checkouts.origin import Origin
from dietrich.git import stand_in
from dietrich.git.worktree import remove
from dietrich_adapters import process
from dietrich_adapters.sandboxes import relay, servers
from dietrich_adapters.sandboxes.forwarding import forwarding
from dietrich_adapters.sandboxes.protocol import Access, Sandbox

Confine = Callable[[str, Mapping[str, str]], tuple[list[str], Mapping[str, str]]]
"""Turns a shell command and its variables into the arguments and variables that start it."""


@dataclass(frozen=True)
class Launcher:
    origin: Origin
    cancel: threading.Event
    confine: Confine = lambda command, env: (process.shell(command, env), env)
    counts_leftovers: bool = True
    hidden: Sequence[Path] = ()

    def run(
        self,
        command: str,
        cwd: Path,
        env: Mapping[str, str],
        *,
        keep_alive_until: ExitStack | None = None,
        cancellable: bool = True,
        timeout: float | None = None,
    ) -> process.Finished:
        """Run a shell command. What it leaves running is stopped at once, or else when `keep_alive_until` closes."""
        cancel = self.cancel if cancellable else None
        timeout = timeout or self.origin.settings.test_timeout
        while True:
            present = list(filter(os.path.exists, self.hidden))
            argv, inner = self.confine(command, env)
            done = process.run(
                argv, cwd=cwd, env=inner, timeout=timeout, keep_alive_until=keep_alive_until, cancel=cancel
            )
            if not done.code or not _names_one_that_has_gone(done.output, present):
                break
        return done if self.counts_leftovers else replace(done, leftovers=0)


@contextmanager
def launcher(
    origin: Origin,
    confinement: Confinement | None,
    writable: Sequence[Path] = (),
    readable: Sequence[Path] = (),
    *,
    shared: bool = False,
    cancel: threading.Event | None = None,
) -> Iterator[Launcher]:
    """In a sandbox, its commands may write only to these folders, the cache, and their own home and temporary folder.

    With `shared`, they all run in one sandbox, and so reach each other's servers and processes.
    """
    cancel = cancel or origin.cancel
    if not confinement:
        yield Launcher(origin, cancel)
        return
    sandbox = confinement.sandbox
    with ExitStack() as held:
        for folder in writable:
            held.enter_context(stand_in.without_new_links(folder / ".git"))
        temporary = Path(tempfile.mkdtemp(prefix="dietrich-")).resolve()
        held.callback(remove, temporary)
        access = confinement.access([*writable, temporary], readable)
        confinement.make_home(temporary, access)
        wrap: relay.Wrap = partial(_wrapped, sandbox, access)
        needs_forwarding = access.ports and not access.network and sandbox.has_own_network
        ports = sorted(servers.ports().intersection(access.ports)) if needs_forwarding else []
        if shared or ports:
            wrap, listeners = held.enter_context(_one_sandbox(wrap, temporary, ports, access.hidden))
            for listener in listeners:
                held.enter_context(forwarding(listener, confinement.tried_ports))

        def confine(command: str, env: Mapping[str, str]) -> tuple[list[str], Mapping[str, str]]:
            command, env = _with_loader_variables_inside(command, confinement.environment(env, temporary))
            limit = f"ulimit -d {confinement.memory >> 10} || exit; " if confinement.memory else ""
            return wrap(process.shell(f"{limit}{command}", env)), env

        yield Launcher(origin, cancel, confine, bool(shared or ports) or not sandbox.ends_leftovers, access.hidden)


def _wrapped(sandbox: Sandbox, access: Access, argv: list[str]) -> list[str]:
    return sandbox.wrap(argv, access._replace(hidden=list(filter(os.path.exists, access.hidden))))


def _names_one_that_has_gone(output: str, hidden: list[Path]) -> bool:
    """The sandbox does not start if a file that it is to hide goes away, as the socket of a server that ends."""
    return any(str(path) in output for path in filterfalse(os.path.exists, hidden))


@contextmanager
def _one_sandbox(
    wrap: relay.Wrap, temporary: Path, ports: list[int], hidden: Sequence[Path]
) -> Iterator[tuple[relay.Wrap, list[socket.socket]]]:
    env = _users_loader_variables() | process.marks
    with ExitStack() as held:
        while True:
            present = list(filter(os.path.exists, hidden))
            try:
                started = held.enter_context(relay.serving(wrap, temporary, env, ports))
                break
            except relay.RelayError as error:
                if not _names_one_that_has_gone(str(error), present):
                    cause = f"The sandbox did not start: {text.one_line(str(error), 300)}"
                    raise Inconclusive(cause, "Run `dietrich doctor`.", "sandbox") from None
        yield started


def _with_loader_variables_inside(command: str, env: dict[str, str]) -> tuple[str, dict[str, str]]:
    """They may lead into the checkout, so the sandbox's own program must not start with them."""
    if not (inside := _loader_variables(env)):
        return command, env
    export = shlex.join(["export", *(f"{name}={value}" for name, value in inside.items())])
    others = {name: value for name, value in env.items() if name not in inside}
    return f"{export}; {command}", others | _users_loader_variables()


def _loader_variables(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if re.fullmatch(r"(DY)?LD_\w+", name, re.ASCII)}


def _users_loader_variables() -> dict[str, str]:
    """Dietrich's Python may need them. A relative path is left out, because it would start at the checkout."""
    variables = _loader_variables(os.environ).items()
    return {name: ":".join(part for part in value.split(":") if part.startswith("/")) for name, value in variables}
