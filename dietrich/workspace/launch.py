"""Starts the project's own code in the sandbox. Tests, checks, installs, services and commit hooks all start here."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from dietrich.workspace.origin import Origin
from dietrich_adapters import process


def run(
    origin: Origin,
    command: str,
    cwd: Path,
    env: Mapping[str, str],
    writable: Sequence[Path],
    *,
    keep_alive_until: ExitStack | None = None,
    cancellable: bool = True,
) -> process.Finished:
    """Run a shell command. What it leaves running is stopped at once, or else when `keep_alive_until` closes."""
    argv = origin.sandbox.wrap(["/bin/sh", "-c", command], cwd, writable, network=True)
    cancel = origin.cancel if cancellable else None
    timeout = origin.settings.test_timeout
    return process.run(argv, cwd=cwd, env=env, timeout=timeout, keep_alive_until=keep_alive_until, cancel=cancel)
