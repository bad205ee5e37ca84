"""Runs `before-test` and `after-test`, which give a suite what it needs, such as a database of its own."""

import os
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.checkouts.checkout import Checkout
from dietrich.checkouts.confinement import NETWORK
from dietrich.checkouts.launch import Launcher

_ID = "DIETRICH_CHECKOUT_ID"


@contextmanager
def running(checkout: Checkout) -> Iterator[dict[str, str]]:
    """Yield the variables for an agent's turn. The services have the network, for the agent is not in their sandbox."""
    with (
        tempfile.TemporaryDirectory(prefix="dietrich-") as folder,
        with_launcher(checkout, Path(folder), network=True) as (_, variables),
    ):
        yield variables


@contextmanager
def with_launcher(checkout: Checkout, folder: Path, *, network: bool) -> Iterator[tuple[Launcher, dict[str, str]]]:
    """Yield the launcher and the variables with which a suite reaches the services. All may write to `folder`.

    What `before-test` starts lives until `after-test` has run.
    """
    settings = checkout.origin.settings
    unfinished = checkout.slot.running_services
    confinement = checkout.confinement and checkout.confinement.granting([NETWORK] if network else [])
    variables: dict[str, str] = {}

    def call(name: str, command: str | None, *, cancellable: bool) -> None:
        if not command:
            return
        # The output goes into a file, because a daemon would die of a pipe that nobody reads any more.
        log = folder / f"{name}.log"
        script = f"exec >{shlex.quote(str(log))} 2>&1\n{command}"
        env = checkout.env | variables
        finished = launcher.run(script, checkout.cwd, env, keep_alive_until=daemons, cancellable=cancellable)
        if finished.code:
            with log.open(errors="replace") as file:
                output = text.clip(file.read(100_000), 2000)
            raise Inconclusive(f"`{name}` failed: `{command}`.", "Fix it, or change the setting.", "setup", output)

    def finish() -> None:
        try:
            call("after-test", settings.after_test, cancellable=False)  # A pause waits for this.
        finally:
            unfinished.unlink(missing_ok=True)

    with (
        checkout.launcher(confinement, folder, shared=bool(settings.before_test)) as launcher,
        ExitStack() as daemons,
    ):
        if unfinished.exists():  # The command that started those services was killed.
            variables[_ID] = unfinished.read_text()
            with suppress(Inconclusive):
                finish()
        variables[_ID] = f"d{os.urandom(6).hex()}"
        if settings.after_test:
            unfinished.write_text(variables[_ID])
        try:
            call("before-test", settings.before_test, cancellable=True)
        except BaseException:
            with suppress(Inconclusive):  # `before-test` may have done half of its work.
                finish()
            raise
        try:
            yield launcher, variables
        finally:
            finish()
