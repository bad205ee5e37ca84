"""What Dietrich asks of a sandbox."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from dietrich_adapters import process, secrets


class Access(NamedTuple):
    """What a command may do. All paths exist and hold no link, and no writable one lies in a hidden one."""

    writable: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    """All else can be read."""
    network: bool = False


class Sandbox(Protocol):
    name: str
    remedy: str
    """What the user can do if it has a fault."""
    ends_leftovers: bool
    """The processes that a command leaves running end with it, so they cannot be counted."""

    def fault(self, network: bool) -> str | None:
        """Return why it cannot confine a command here. A trial start must show that it can."""

    def limits(self, network: bool) -> list[str]:
        """Return what it cannot stop here, each as the end of the sentence "A test can still ..."."""

    def wrap(self, argv: list[str], access: Access) -> list[str]:
        """Return the command line that runs `argv` with only this access. Its program is named by a whole path."""


def trial(argv: list[str]) -> str | None:
    """Run a command, and return the last line that it printed if it fails."""
    finished = process.run(argv, cwd=Path("/"), env=secrets.environment(), timeout=60)
    return (finished.output.strip().rpartition("\n")[2] or f"exit {finished.code}") if finished.code else None


def without(path: Path, exceptions: Collection[Path]) -> Iterator[Path]:
    """Yield the fewest paths that together hold all of `path` but the exceptions. Links are left out."""
    if path in exceptions:
        return
    if not (inside := [exception for exception in exceptions if exception.is_relative_to(path)]):
        yield path
        return
    with suppress(OSError):
        for child in path.iterdir():
            if not child.is_symlink():
                yield from without(child, inside)
