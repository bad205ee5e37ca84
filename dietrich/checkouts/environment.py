"""The variables and programs that the project's commands get. None of them leads to the user's copy of the code."""

import os
import posixpath
import re
import shlex
from collections.abc import Container, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path

from dietrich.checkouts.origin import Origin
from dietrich.checkouts.slots import Slot
from dietrich.git.worktree import remove
from dietrich_adapters import process, secrets
from dietrich_adapters.ecosystems.files import name_of
from dietrich_adapters.hashing import signature

MOST_LINKS_IN_A_ROW = 40
MOST_IN_A_NAMED_FOLDER = 200
_HOME = r"~|\$HOME|\$\{HOME\}"
# A path may also follow a URL's scheme, a shell's `:-` or an option such as `-I`.
_BEFORE_A_PATH = r"(?:(?<![\w./~-])|(?<=file://)|(?<=:///)|(?<=:-)|(?<=(?<![\w-])-[A-Za-z]))"
_IN_A_PATH = r"[^\0:\s'\"`,;<>(){}\[\]*?#|&$\\]"
_NAMES_NO_INPUT = re.compile(r"HOME|PATH|TE?MP(DIR)?|XDG_.*|CODEX_HOME|CLAUDE_CONFIG_DIR")
# These differ between two shells, or between a shell and a hook. The tests do not get them, so results can be shared.
_OF_THE_SESSION = re.compile(
    r"_|(OLD)?PWD|SHLVL|WINDOWID|STY|GPG_TTY|INVOCATION_ID|TERM_SESSION_ID|TMUX_PANE|XDG_SESSION_ID"
    r"|SSH_(CLIENT|CONNECTION|TTY)|(ITERM|KITTY|WEZTERM|VSCODE)_.*|HUSKY_GIT_.*"
    r"|PRE_COMMIT(_((FROM|TO)_REF|(REMOTE|LOCAL|COMMIT)_.*|ORIGIN|SOURCE))?"
    r"|GIT_(EXEC_PATH|REFLOG_ACTION|PYTHON_REFRESH)|DIETRICH_(LANDING|DYLD|CHILD_.*|COMMAND_.*)"
    r"|DIETRICH_(CALLED_BY_AGENT|SETTINGS_TREE)|HISTFILE"
    r"|AI_AGENT|CLAUDECODE|CLAUDE_(PID|EFFORT|PROJECT_DIR)|CLAUDE_CODE_(ENTRYPOINT|(SESSION|CHILD|MESSAGING)_.*)"
)
_FOLDER_OF_A_CODEX_SESSION = re.compile(r".*/codex-arg0\w+")
_OF_A_COMMIT = re.compile(r"GIT_(AUTHOR_(NAME|EMAIL|DATE)|EDITOR)")


def of_user() -> dict[str, str]:
    """Return the user's variables, without the secrets and without what git adds for a hook."""
    env = secrets.environment()
    gits_programs = env.get("GIT_EXEC_PATH")
    is_in_commit = gits_programs and env.get("GIT_AUTHOR_DATE", "").startswith("@")
    folders = dict.fromkeys(env.get("PATH", os.defpath).split(":"))
    env["PATH"] = ":".join(
        folder for folder in folders if folder != gits_programs and not _FOLDER_OF_A_CODEX_SESSION.fullmatch(folder)
    )
    return {
        name: value
        for name, value in env.items()
        if not _OF_THE_SESSION.fullmatch(name) and not (is_in_commit and _OF_A_COMMIT.fullmatch(name))
    }


def for_checkout(origin: Origin, slot: Slot) -> dict[str, str]:
    """Return the user's variables, in which each tracked path of their checkout is the same path in this one."""
    env = of_user()
    for name in env.keys() - {"HOME"}:
        env[name] = redirected(origin, slot, env[name])
    if slot.programs.exists():
        env["PATH"] = f"{slot.programs}:{env['PATH']}"
    return env


def redirected(origin: Origin, slot: Slot, text: str, also: Container[str] = ()) -> str:
    """Make each path to a tracked file or folder of the user's, or to one in `also`, lead into this checkout."""

    def redirect(found: re.Match[str]) -> str:
        inner = in_checkout(origin, _path(found[0]), also)
        if inner is None or _holds_only_placeholders(origin, inner):
            return found[0]
        return str(slot.checkout / inner) + ("/" if found[0].endswith("/") else "")

    return _paths(origin).sub(redirect, text)


def in_checkout(origin: Origin, path: Path, also: Container[str] = ()) -> str | None:
    """Return the path in the repository, if a checkout has what this path of the user's leads to."""
    for spelling in (Path(os.path.normpath(path)), Path(os.path.realpath(path))):
        inners = [str(spelling.relative_to(root)) for root in origin.user.roots if spelling.is_relative_to(root)]
        if inners and (inners[0] in also or origin.tracked_path(spelling)):
            return inners[0]
    return None


def _paths(origin: Origin) -> re.Pattern[str]:
    """The roots are spelt out, because they may hold a character that ends any other path."""
    roots = "|".join(re.escape(str(root)) for root in origin.user.roots)
    return re.compile(rf"{_BEFORE_A_PATH}(?:(?:{roots})(?![\w.-])|(?:{_HOME})?/(?=[\w.])){_IN_A_PATH}*")


def _path(written: str) -> Path:
    return Path(re.sub(rf"^({_HOME})(?=/)", lambda home: str(Path.home()), written))


def stamp_of_named_files(origin: Origin, texts: list[str]) -> dict[str, str]:
    """Return the signature of each file or small folder outside the tree that a variable or one of the texts names."""
    values = [value for name, value in of_user().items() if not _NAMES_NO_INPUT.fullmatch(name)]
    written = [part for value in values for part in (value, *value.split(":"))]
    written += [path for text in (*values, *texts) for path in _paths(origin).findall(text)]
    named = {path for path in map(_path, written) if path.is_absolute() and not in_checkout(origin, path)}
    return {str(path): signature(path) for path in named if _is_input(origin, path)}


def _is_input(origin: Origin, path: Path) -> bool:
    """The system's own files change all the time, and so do the large folders, which are toolchains and caches."""
    with suppress(OSError):
        if path.parts[1:2] in (("dev",), ("proc",), ("sys",)) or origin.repo.root.is_relative_to(path):
            return False
        return path.is_file() or 0 < len(list(islice(path.rglob("*"), MOST_IN_A_NAMED_FOLDER))) < MOST_IN_A_NAMED_FOLDER
    return False


def _holds_only_placeholders(origin: Origin, folder: str) -> bool:
    """Such a folder is for the user's data, and holds none of the code."""
    names = [name_of(path) for path in origin.files.paths if path.startswith(f"{folder}/")]
    return bool(names) and set(names) <= {".gitkeep", ".keep", ".gitignore", "README.md"}


def write_programs(origin: Origin, slot: Slot) -> None:
    """Put in front of PATH the checkout's version of each program that is a link to a tracked file of the user's.

    A folder of the repository that is on PATH may also hold ignored programs. Those are the user's own.
    """
    remove(slot.programs)
    wanted: dict[str, Path] = {}
    seen = set()
    tracked_names = origin.repo.files(origin.base).names
    for folder in _folders_on_path():
        in_repository = in_checkout(origin, folder)
        for entry in _entries_in(folder):
            if entry.name not in seen and (in_repository or _name_of_target(entry.path) in tracked_names):
                inner = origin.tracked_path(Path(os.path.realpath(entry)))
                if inner and not in_repository:
                    wanted[entry.name] = slot.checkout / inner
                elif in_repository and not inner and not (slot.checkout / in_repository / entry.name).exists():
                    wanted[entry.name] = Path(entry)
            seen.add(entry.name)
    for name, target in wanted.items():
        slot.programs.mkdir(exist_ok=True)
        script = f'#!/bin/sh\n{process.RESTORE_DYLD}\nexec {shlex.quote(str(target))} "$@"\n'
        (slot.programs / name).write_bytes(os.fsencode(script))
        (slot.programs / name).chmod(0o755)


def _name_of_target(link: str) -> str:
    """Follow links to the last name. That is much quicker than finding the real path of each program."""
    with suppress(OSError):  # It is no link.
        for _ in range(MOST_LINKS_IN_A_ROW):
            link = posixpath.join(posixpath.dirname(link), os.readlink(link))  # noqa: PTH115
    return name_of(link)


def _folders_on_path() -> list[Path]:
    return [Path(part) for part in of_user()["PATH"].split(":") if part.startswith("/")]


def _entries_in(folder: Path) -> Iterator[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        yield from entries


def stamp_of_programs(origin: Origin) -> list[object]:
    """Return values that change when a program on PATH does. The tree itself covers the tracked ones."""
    found: list[object] = []
    stats_in = cache(lambda real_folder: sorted(_stats_in(real_folder)))  # /bin is often a link to /usr/bin.
    for folder in _folders_on_path():
        stats = stats_in(Path(os.path.realpath(folder)))
        is_tracked = origin.tracked_path(folder) is not None
        found.append([stat for stat in stats if not origin.tracked_path(folder / stat[0])] if is_tracked else stats)
        if folder.name == "shims":  # These programs stay the same when a version manager's choice changes.
            home = Path.home()
            choices = [folder.parent / "version", home / ".tool-versions", home / ".config/mise/config.toml"]
            found += [file.read_text(errors="replace") for file in choices if file.is_file()]
    return found


def programs_written_since(time_ns: int) -> list[Path]:
    return [folder / name for folder in _folders_on_path() for name, _, at, _ in _stats_in(folder) if at >= time_ns]


def _stats_in(folder: Path) -> Iterator[tuple[str, int, int, int]]:
    for entry in _entries_in(folder):
        with suppress(OSError):
            if entry.is_file():
                stat = entry.stat()
                yield entry.name, stat.st_size, stat.st_mtime_ns, stat.st_ino
