"""Runs `before-test` and `after-test`, which give a suite what it needs, such as a database of its own."""

import os
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.workspace import launch
from dietrich.workspace.checkout import Checkout


@contextmanager
def running(checkout: Checkout) -> Iterator[dict[str, str]]:
    """Yield the variables for the suite. What `before-test` starts lives until `after-test` has run."""
    settings = checkout.origin.settings
    variables = {"DIETRICH_CHECKOUT_ID": f"d{os.urandom(6).hex()}"}

    def call(name: str, command: str | None, *, cancellable: bool) -> None:
        if not command:
            return
        # The output goes into a file, because a daemon would die of a pipe that nobody reads any more.
        log = Path(daemons.enter_context(tempfile.TemporaryDirectory(prefix="dietrich-")), "log")
        script = f"exec >{shlex.quote(str(log))} 2>&1\n{command}"
        env = checkout.env | variables
        writable = [checkout.path, *checkout.writable, log.parent]
        finished = launch.run(
            checkout.origin, script, checkout.cwd, env, writable, keep_alive_until=daemons, cancellable=cancellable
        )
        if finished.code:
            with log.open(errors="replace") as file:
                output = text.clip(file.read(100_000), 2000)
            raise Inconclusive(f"`{name}` failed: `{command}`.", "Fix it, or change the setting.", "setup", output)

    with ExitStack() as daemons:
        try:
            call("before-test", settings.before_test, cancellable=True)
        except Inconclusive:
            with suppress(Inconclusive):  # `before-test` may have done half of its work.
                call("after-test", settings.after_test, cancellable=False)
            raise
        try:
            yield variables
        finally:
            call("after-test", settings.after_test, cancellable=False)  # A pause waits for this.
