"""Makes the fresh home folder of confined commands, and finds the toolchains that they may read in the real one."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from dietrich_adapters.ecosystems.registry import ECOSYSTEMS
from dietrich_adapters.sandboxes import hidden
from dietrich_adapters.sandboxes.protocol import TMP

MOVING_VARIABLES = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME")
"""They would lead a tool out of the fresh folder."""
MOST_LINKS_IN_A_ROW = 10
_OF_ANY_LANGUAGE = (
    ".asdf .asdfrc .tool-versions .local/share/mise .local/state/mise .config/mise .nix-profile .local/bin "
    ".config/git/ignore .config/husky .terminfo .fonts .local/share/fonts"
)
_TOOLCHAINS = " ".join([_OF_ANY_LANGUAGE, *(ecosystem.toolchains for ecosystem in ECOSYSTEMS)]).split()
_IN_AN_INSTALLATION = {"bin", "sbin", "shims", "condabin", "lib", "lib64", "node_modules"}
_PATHS = re.compile(r"""'(/[^']*)'|"(/[^"]*)"|(?<![\w.:/-])(/[^\s'";]+)""")
_WITHOUT_SIGNING = b"\n[commit]\ngpgsign = false\n[tag]\ngpgsign = false\n"


def private_folders() -> list[Path]:
    """A container may have its top folder as the home, for want of a better one."""
    return [folder for folder in dict.fromkeys([TMP, Path.home().resolve()]) if folder.is_dir() and folder.name]


def dietrich_itself() -> list[Path]:
    """Its probes run in the tests."""
    return [Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[1]]


def known_tools() -> dict[str, Path]:
    """Return the toolchains, package caches and registry settings that the user has, by their place in a home."""
    names = [*_TOOLCHAINS, *hidden.REGISTRY_SETTINGS]
    return {name: place for name in names for place in hidden.places(name) if os.access(place, os.R_OK)}


def named_in(texts: Iterable[str]) -> list[Path]:
    """Return the whole paths in commands or in the values of variables. One with spaces must be quoted, or be all."""
    words = [word for text in texts for found in _PATHS.findall(text) for word in (text, *found)]
    return [Path(part) for word in words for part in word.split(":") if part.startswith("/")]


def installations(paths: Iterable[Path]) -> Iterator[Path]:
    """Yield the folders in which these programs, libraries or folders on PATH were installed, along all links."""
    private = [Path.home(), *private_folders()]
    shared = {*private, Path.home() / ".local"}
    for path in paths:
        for place in _along_links(path):
            if any(map(place.is_relative_to, private)):
                inner = next((part for part in (place, *place.parents) if part.name in _IN_AN_INSTALLATION), None)
                is_usual = inner and any(map(inner.is_relative_to, private))
                yield place if not (inner and is_usual) else inner if inner.parent in shared else inner.parent


def linked_programs(folders: Iterable[Path]) -> Iterator[Path]:
    """Yield what the links in these folders lead to, if that is in a private folder. There may be thousands."""
    private = tuple(f"{folder}/" for folder in (Path.home(), *private_folders()))
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            for link in filter(os.DirEntry.is_symlink, entries):
                target = os.path.normpath(os.path.join(folder, os.readlink(link)))  # noqa: PTH115, PTH118
                if target.startswith(private):
                    yield Path(target)


def _along_links(path: Path) -> Iterator[Path]:
    yield Path(os.path.realpath(path))
    with suppress(OSError):  # It is no link.
        for _ in range(MOST_LINKS_IN_A_ROW):
            yield path
            path = Path(os.path.normpath(path.parent / path.readlink()))


def fill(home: Path, tools: dict[str, Path]) -> None:
    """Link the tools. git's settings are copied without their logins, and sign nothing, because the keys are hidden."""
    home.mkdir()
    for name, target in sorted(tools.items()):
        if not any(parent.is_symlink() for parent in (home / name).parents if parent.is_relative_to(home)):
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).symlink_to(target)
    files = [place for name in reversed(hidden.GIT_SETTINGS) for place in hidden.places(name)]
    lines = [line for file in files if os.access(file, os.R_OK) for line in file.read_bytes().splitlines()]
    (home / ".gitconfig").write_bytes(
        b"\n".join(line for line in lines if not hidden.LOGIN.search(line)) + _WITHOUT_SIGNING
    )
