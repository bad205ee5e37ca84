"""The variables and programs that the project's commands get. None of them leads to the user's copy of the code."""

import os
import posixpath
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from dietrich.checkouts.origin import Origin
from dietrich.checkouts.slots import Slot
from dietrich.git.worktree import remove
from dietrich_adapters import process, secrets
from dietrich_adapters.ecosystems.files import name_of

MOST_LINKS_IN_A_ROW = 40
# These differ between two shells, or between a shell and a hook. The tests do not get them, so results can be shared.
_OF_THE_SESSION = re.compile(
    r"_|(OLD)?PWD|SHLVL|WINDOWID|STY|GPG_TTY|INVOCATION_ID|TERM_SESSION_ID|TMUX_PANE|XDG_SESSION_ID"
    r"|SSH_(CLIENT|CONNECTION|TTY)|(ITERM|KITTY|WEZTERM|VSCODE)_.*|HUSKY_GIT_.*"
    r"|PRE_COMMIT(_((FROM|TO)_REF|(REMOTE|LOCAL|COMMIT)_.*|ORIGIN|SOURCE))?"
    r"|GIT_(EXEC_PATH|REFLOG_ACTION|PYTHON_REFRESH)|DIETRICH_(LANDING|DYLD|CHILD_.*|COMMAND_.*)"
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
    roots = "|".join(re.escape(str(root)) for root in origin.user.roots)

    def redirect(found: re.Match[str]) -> str:
        inner = origin.tracked_path(Path(os.path.normpath(found[0])))
        return found[0] if inner is None or _holds_only_placeholders(origin, inner) else str(slot.checkout / inner)

    in_users_checkout = re.compile(rf"(?<![\w./-])({roots})(?![\w.-])(/[^:\s'\",;]*)?")
    env = of_user()
    for name in env.keys() - {"HOME"}:
        env[name] = in_users_checkout.sub(redirect, env[name])
    if slot.programs.exists():
        env["PATH"] = f"{slot.programs}:{env['PATH']}"
    return env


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
        in_repository = origin.tracked_path(folder)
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
