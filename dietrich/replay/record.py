"""A replay counts only while `Cache.key` still leads to the very verdict that it was made from."""

import json
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, Self, cast

from dietrich.base import settings_files
from dietrich.base.ledger_file import LedgerFile
from dietrich.git import Repo
from dietrich.git.targets import Target
from dietrich.replay import key_of_package_folders
from dietrich.report.printer import Printer
from dietrich.workspace import secret_files
from dietrich.workspace.cache import Cache
from dietrich.workspace.folder import project_folder
from dietrich.workspace.origin import Origin
from dietrich_adapters.hashing import digest
from dietrich_adapters.secrets import scrub_all


class Replay(NamedTuple):
    settings: dict[str, Any]
    settings_stamps: dict[str, str]
    """The settings hold while these files are unchanged. The variables that may set them are in the cache's key."""
    key_parts: list[object]
    result_digest: str
    verdict: dict[str, Any]
    """It is searched for secrets, because in the output one may be escaped or split between two lines."""
    output: list[tuple[str, str]]
    """Each piece of text, after the name of its stream."""
    layout: dict[str, str]
    """The colour and width of each stream that the output uses."""

    def store(self, origin: Origin, words: list[str], tree: str) -> None:
        if not self._holds_secret():
            origin.store.put(_name(words, origin.repo, origin.folder, origin.base, tree), json.dumps(self._asdict()))
            origin.store.put(key_of_package_folders(origin.repo), json.dumps(list(map(str, origin.package_folders))))

    @classmethod
    def find(
        cls, words: list[str], repo: Repo, target: Target, ledger: LedgerFile, signature_of: Callable[[Path], str]
    ) -> Self | None:
        """Return the replay if the command would print just the same now."""
        folder = project_folder(repo)
        if not (record := ledger.get(_name(words, repo, folder, target.base, target.tree))):
            return None
        replay = cls(**json.loads(record))
        if replay.layout != layout_of(replay.output) or not settings_files.are_unchanged(replay.settings_stamps):
            return None
        settings = cast(Any, SimpleNamespace(**replay.settings))
        origin = Origin(
            repo, settings, folder, target.parent, target.base, ledger, threading.Event(), signature_of=signature_of
        )
        if result_digest(Cache(origin), replay.key_parts) != replay.result_digest:
            return None
        secret_files.hide_values(repo, folder, settings.carry, lambda: target.base)
        return None if replay._holds_secret() else replay

    def _holds_secret(self) -> bool:
        texts = json.loads(json.dumps([self.settings, self.key_parts, self.verdict, self.output]))
        return bool(scrub_all(texts) != texts)

    def print(self) -> None:
        for stream, text in self.output:
            print(text, end="", file=getattr(sys, stream), flush=True)


def layout_of(output: list[tuple[str, str]]) -> dict[str, str]:
    printers = {stream: Printer(getattr(sys, stream)) for stream, _ in output}
    return {stream: f"{printer.colour} {printer.width}" for stream, printer in printers.items()}


def result_digest(cache: Cache, key_parts: list[object]) -> str | None:
    """Return a digest of the cache's key and of its result, or None if it has no result."""
    key = cache.key(*key_parts)
    result = cache.get(key)
    return result and digest(key, result)


def _name(words: list[str], repo: Repo, folder: str, base: str, tree: str) -> str:
    """Linked worktrees share the ledger, but each has its own settings files."""
    return f"replay/v1/{digest(words, repo.root, folder, base, tree)}"
