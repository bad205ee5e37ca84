"""What a suite needs around it, such as a database of its own."""

import os
import shlex
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.workspace.checkout import Checkout
from dietrich_adapters import process


@contextmanager
def running(desk: Checkout) -> Iterator[dict[str, str]]:
    """Gives the variables for the suite. What `before-test` starts lives until `after-test` has run."""
    settings = desk.project.settings
    own = {"DIETRICH_CHECKOUT_ID": f"d{os.urandom(6).hex()}"}

    def call(name: str, command: str | None, daemons: ExitStack, halt: threading.Event) -> None:
        if command:
            # Into a file: a daemon would die of a pipe that nobody reads any more.
            log = Path(daemons.enter_context(tempfile.TemporaryDirectory(prefix="dietrich-")), "log")
            script = f"exec >{shlex.quote(str(log))} 2>&1\n{command}"
            limit = settings.test_timeout
            if process.run(
                script, cwd=desk.cwd, env=desk.env | own, timeout=limit, spare_until=daemons, halt=halt
            ).code:
                with log.open(errors="replace") as file:
                    said = text.clip(file.read(100_000), 2000)
                raise Inconclusive(f"`{name}` failed: `{command}`.", "Mend it, or the setting.", "setup", said)

    with ExitStack() as daemons:
        try:
            call("before-test", settings.before_test, daemons, process.HALT)
        except Inconclusive:
            with suppress(Inconclusive):  # half of it may be there
                call("after-test", settings.after_test, daemons, threading.Event())
            raise
        try:
            yield own
        finally:
            call("after-test", settings.after_test, daemons, threading.Event())  # a pause waits for this
