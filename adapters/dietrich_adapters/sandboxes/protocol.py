"""What Dietrich asks of a sandbox."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from dietrich_adapters import process, secrets

TMP = Path("/tmp").resolve()
Layer = Literal["private", "readable", "writable", "hidden"]
_MATTERS_INSIDE: dict[Layer, tuple[Layer, ...]] = {
    "private": ("readable", "writable"),
    "readable": ("private",),
    "writable": ("private", "readable"),
    "hidden": ("readable", "writable"),
}


class Access(NamedTuple):
    """What a command may do. Where its paths lie in each other, the innermost one counts. All else can be read."""

    writable: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    network: bool = False
    private: Sequence[Path] = ()
    """These folders, such as the user's home, show only what is writable or `readable`."""
    readable: Sequence[Path] = ()
    ports: Sequence[int] = ()
    """Without `network`, these ports of the user's servers can still be reached."""
    sockets: Sequence[Path] = ()
    """The socket files of the user's servers that can be reached. The others are hidden."""
    is_strict: bool = False
    """If the sandbox cannot hide those others, the command gets no socket file at all."""

    def layers(self) -> list[tuple[Path, Layer]]:
        """Return the paths that make a difference, the outermost first."""
        kinds: dict[Path, Layer] = dict.fromkeys(self.private, "private")
        kinds |= dict.fromkeys(self.readable, "readable")
        kinds |= dict.fromkeys(self.writable, "writable")
        kinds |= dict.fromkeys(self.hidden, "hidden")
        found: dict[Path, Layer] = {}
        for path, kind in sorted(kinds.items(), key=lambda pair: len(pair[0].parts)):
            around = next((found[parent] for parent in path.parents if parent in found), "readable")
            if around in _MATTERS_INSIDE[kind]:
                found[path] = kind
        return list(found.items())


class Sandbox(Protocol):
    name: str
    remedy: str
    """What the user can do if it has a fault."""
    ends_leftovers: bool
    """The processes that a command leaves running end with it, so they cannot be counted."""

    @property
    def has_own_network(self) -> bool:
        """Without the network its commands get a loopback of their own, so `ports` must be forwarded into it."""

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
