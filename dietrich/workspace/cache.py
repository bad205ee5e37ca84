"""Results that need no second run: the same tree and commands, in the same environment."""

import os
import re
import shutil
from functools import cached_property
from pathlib import Path

import dietrich
from dietrich.base.hashing import digest, signature
from dietrich.ledger import Ledger
from dietrich.workspace import carry, python
from dietrich.workspace.project import Project
from dietrich_adapters import secrets

# These differ between two shells, or between a shell and a hook, and mean nothing to a test.
_PASSING = re.compile(
    r"_|(OLD)?PWD|SHLVL|PATH|COLUMNS|LINES|DISPLAY|WINDOWID|EDITOR|VISUAL|PAGER|STY|NO_COLOR|GPG_TTY|INVOCATION_ID"
    r"|(GIT|DIETRICH|PRE_COMMIT|HUSKY|LEFTHOOK|SSH|TERM|COLORTERM|TMUX|ITERM|KITTY|WEZTERM|VSCODE|DBUS|XDG_SESSION)(_.*)?"
)
_TOOLS = ("python3", "node", "npm", "pnpm", "go", "cargo", "java", "make")


class Cache:
    def __init__(self, project: Project, ledger: Ledger) -> None:
        self._project = project
        self._ledger = ledger

    def key(self, *parts: object) -> str:
        settings = self._project.settings
        root = self._project.repo.root
        carried = {name: signature(root / name) for name in carry.files(root, settings.carry)}
        around = (settings.setup, settings.before_test, settings.after_test, self._project.folder)
        return digest(self._environment, self._project.packages, carried, around, parts)

    def get(self, key: str) -> str | None:
        return self._ledger.cached(key) if self._project.settings.cache else None

    def put(self, key: str, record: str | None) -> None:
        self._ledger.cache(key, record)

    @cached_property
    def _environment(self) -> object:
        env = secrets.environment()
        settings = self._project.settings
        named = re.findall(r"[\w./-]+", " ".join([settings.test or "", *settings.checks.values()]))
        programs = sorted(set(filter(None, map(shutil.which, {*_TOOLS, *(w for w in named if w[0] != ".")}))))
        interpreters = [python.Interpreter(Path(word)) for word in named if re.fullmatch(r"/.*/python[\d.]*", word)]
        rust = Path(env.get("RUSTUP_HOME") or Path.home() / ".rustup")
        return (
            {name: value for name, value in env.items() if not _PASSING.fullmatch(name)},
            [signature(Path(os.path.realpath(program))) for program in programs],
            [interpreter.signature() for interpreter in interpreters],
            [signature(rust / "update-hashes"), signature(rust / "settings.toml")],
            signature(Path(dietrich.__file__).with_name("judge")),  # new rules may judge otherwise
        )
