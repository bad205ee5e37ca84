"""The ledger's SQLite file: its tables, its faults, and the results that it stores by key."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from dietrich.base.errors import Inconclusive, UsageError
from dietrich.base.locks import locked

FORMAT = 2
SCHEMA = """
CREATE TABLE runs (
  year INT, serial INT, number TEXT UNIQUE, kind TEXT, state TEXT, record TEXT, PRIMARY KEY (year, serial)
);
CREATE INDEX runs_by_state ON runs (state);
CREATE TABLE events (id INTEGER PRIMARY KEY, run TEXT, time REAL, kind TEXT, text TEXT);
CREATE INDEX events_by_run ON events (run, kind);
CREATE TABLE orders (id INTEGER PRIMARY KEY AUTOINCREMENT, run TEXT, kind TEXT, text TEXT, command TEXT);
CREATE INDEX orders_by_run ON orders (run);
CREATE TABLE results (key TEXT PRIMARY KEY, time REAL, record TEXT);
CREATE TABLE dismissed (fingerprint TEXT PRIMARY KEY);
"""
_FROM_FORMAT_1 = """
-- A run that does not say where its settings came from keeps them all.
UPDATE runs SET record = json_set(
  record, '$.given', (SELECT json_group_object(key, 'the command line') FROM json_each(record, '$.settings'))
) WHERE json_valid(record) AND json_extract(record, '$.given') IS NULL;
-- A setting that was given at its default was not stored. These two were off by default.
UPDATE runs SET record = json_insert(record, '$.settings.sandbox', json('false'))
WHERE json_valid(record) AND json_extract(record, '$.given.sandbox') IS NOT NULL;
UPDATE runs SET record = json_insert(record, '$.settings.allow_known_failures', json('false'))
WHERE json_valid(record) AND json_extract(record, '$.given.allow_known_failures') IS NOT NULL;
"""
_UPGRADES = {0: SCHEMA, 1: _FROM_FORMAT_1}
"""The SQL that brings a file from each earlier format to the present one. An empty file has the format 0."""


class LedgerFile:
    _FAULTS: tuple[type[Exception], ...] = (sqlite3.DatabaseError,)

    def __init__(self, common_dir: Path) -> None:
        self.folder = common_dir / "dietrich"
        self.path = self.folder / "ledger.db"
        self._thread_lock = threading.RLock()
        self.lock_folder = self.folder / "locks"
        self.lock_folder.mkdir(parents=True, exist_ok=True)
        with self._translated_errors():
            self._db = sqlite3.connect(self.path, timeout=60, isolation_level=None, check_same_thread=False)
        if self._format() in _UPGRADES:
            with self.lock("ledger"):
                self._upgrade()
        if self._format() > FORMAT:
            raise UsageError(f"The ledger {self.path} was written by a newer Dietrich.", "Upgrade Dietrich.")
        self._query("PRAGMA synchronous = NORMAL")

    def _format(self) -> int:
        return int(self._query("PRAGMA user_version")[0][0])

    def _upgrade(self) -> None:
        if script := _UPGRADES.get(self._format()):
            with self._translated_errors():
                self._db.executescript(
                    f"PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {script} PRAGMA user_version = {FORMAT}; COMMIT;"
                )

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except self._FAULTS as error:
            name = getattr(error, "sqlite_errorname", "")
            if name.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_BUSY")):
                cause = f"The ledger {self.path} cannot be written: {error}."
                remedy = "Check the free space and your permissions there."
                raise Inconclusive(cause, remedy, disk_is_full=name == "SQLITE_FULL") from None
            raise UsageError(
                f"The ledger {self.path} is damaged.",
                "Move it away to start a new one; the work of every run stays under refs/dietrich.",
            ) from None

    def _query(self, sql: str, *values: Any) -> list[Any]:
        values = tuple(v.encode(errors="replace").decode() if isinstance(v, str) else v for v in values)
        with self._thread_lock, self._translated_errors():
            return self._db.execute(sql, values).fetchall()

    def lock(
        self, name: str, wait: bool = True, cancel: threading.Event | None = None
    ) -> AbstractContextManager[int | None]:
        return locked(self.lock_folder / name, wait, cancel=cancel)

    def get(self, key: str) -> str | None:
        return next((str(record) for (record,) in self._query("SELECT record FROM results WHERE key = ?", key)), None)

    def put(self, key: str, record: str | None) -> None:
        if record is None:
            self._query("DELETE FROM results WHERE key = ?", key)
        else:
            self._query("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", key, time.time(), record)

    def _shrink(self) -> None:
        """VACUUM writes the whole database into the WAL. Only the checkpoint shortens the file and empties the WAL."""
        self._query("VACUUM")
        self._query("PRAGMA wal_checkpoint(TRUNCATE)")
