"""The record of a repository's runs, events and cached results: SQLite in the git common dir."""

import json
import sqlite3
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from dietrich.base.errors import Inconclusive, UsageError
from dietrich.base.locks import locked
from dietrich.model.events import Event
from dietrich.model.run import Instruction, InstructionKind, RunKind, RunRecord
from dietrich.model.verdict import State

FORMAT = 1
KINDS = get_args(RunKind)
STATES = get_args(State)
TABLES = """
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
Model = TypeVar("Model", bound=BaseModel)


def dump(model: BaseModel) -> str:
    """Through the json module: pydantic's own refuses the surrogates that stand for a path that is not UTF-8."""
    return json.dumps(model.model_dump())


def load(kind: type[Model], record: str) -> Model:
    """A later version may have stored fields and settings that this one does not know."""
    return kind.model_validate(json.loads(record), extra="ignore")


def _dump_run(record: RunRecord) -> str:
    """Settings at their defaults are left out, because version 0.1.0 refuses a run with a setting that it lacks."""
    return json.dumps(
        record.model_dump() | {"settings": record.settings.without_secrets().model_dump(exclude_defaults=True)}
    )


class Ledger:
    def __init__(self, common_dir: Path) -> None:
        self.folder = common_dir / "dietrich"
        self.path = self.folder / "ledger.db"
        self._guard = threading.RLock()
        self.lock_folder = self.folder / "locks"
        self.lock_folder.mkdir(parents=True, exist_ok=True)
        with self._translated():
            self._db = sqlite3.connect(self.path, timeout=60, isolation_level=None, check_same_thread=False)
        if self._format() == 0:
            with self.lock("ledger"):
                self._create()
        if self._format() > FORMAT:
            raise UsageError(f"The ledger {self.path} was written by a newer Dietrich.", "Upgrade Dietrich.")
        self._ask("PRAGMA synchronous = NORMAL")

    def _format(self) -> int:
        return int(self._ask("PRAGMA user_version")[0][0])

    def _create(self) -> None:
        if self._format() == 0:
            with self._translated():
                self._db.executescript(
                    f"PRAGMA journal_mode = WAL; BEGIN; {TABLES} PRAGMA user_version = {FORMAT}; COMMIT;"
                )

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, ValidationError, json.JSONDecodeError) as error:
            name = getattr(error, "sqlite_errorname", "")
            if name.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_BUSY")):
                cause = f"The ledger {self.path} cannot be written: {error}."
                raise Inconclusive(
                    cause, "Check the free space and your rights there.", disk_is_full=name == "SQLITE_FULL"
                ) from None
            raise UsageError(
                f"The ledger {self.path} is damaged.",
                "Move it away to start a new one; the work of every run stays under refs/dietrich.",
            ) from None

    def _ask(self, sql: str, *values: Any) -> list[Any]:
        values = tuple(v.encode(errors="replace").decode() if isinstance(v, str) else v for v in values)
        with self._guard, self._translated():
            return self._db.execute(sql, values).fetchall()

    def lock(
        self, name: str, wait: bool = True, cancel: threading.Event | None = None
    ) -> AbstractContextManager[int | None]:
        return locked(self.lock_folder / name, wait, cancel=cancel)

    def add(self, record: RunRecord, taken: int = 0) -> RunRecord:
        """Give the record the next number of this year above `taken`."""
        year = time.localtime().tm_year
        with self.lock("ledger"):
            serial = max(taken, self._ask("SELECT max(serial) FROM runs WHERE year = ?", year)[0][0] or 0) + 1
            record = record.but(number=f"{year}-{serial:04}")
            row = (year, serial, record.number, record.kind, record.state, _dump_run(record))
            self._ask("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?)", *row)
        return record

    def save(self, record: RunRecord) -> None:
        self._ask(
            "UPDATE runs SET state = ?, record = ? WHERE number = ?", record.state, _dump_run(record), record.number
        )

    def runs(self, kinds: Collection[str] = KINDS, states: Collection[str] = STATES) -> Iterator[RunRecord]:
        """Newest first, and one at a time, for there may be many. An interrupted run counts as `running`."""
        wanted = "kind IN (SELECT value FROM json_each(?)) AND state IN (SELECT value FROM json_each(?))"
        return map(self._current, self._numbers(wanted, json.dumps([*kinds]), json.dumps([*states])))

    def _numbers(self, where: str, *values: Any) -> list[str]:
        rows = self._ask(f"SELECT number FROM runs WHERE {where} ORDER BY year DESC, serial DESC", *values)
        return [number for (number,) in rows]

    def _current(self, number: str) -> RunRecord:
        record = self.stored(number)
        # It may have ended between the two looks.
        return self.while_locked(number) if record.state == "running" and not self.is_locked(number) else record

    def while_locked(self, number: str) -> RunRecord:
        """Where no other process holds the run. If it still says that it is running, it was killed."""
        record = self.stored(number)
        return record.but(state="interrupted") if record.state == "running" else record

    def stored(self, number: str) -> RunRecord:
        with self._translated():
            return load(RunRecord, self._ask("SELECT record FROM runs WHERE number = ?", number)[0][0])

    def is_locked(self, number: str) -> bool:
        """Whether a living process holds this run."""
        with locked(self.lock_folder / number, wait=False, shared=True) as free:
            return free is None

    def run(self, number: str) -> RunRecord:
        """By its number, or by the serial alone."""
        is_serial = number.isascii() and number.isdigit() and len(number) < 10
        found = self._numbers("serial = ?", int(number)) if is_serial else self._numbers("number = ?", number)
        if len(found) > 1:
            raise UsageError(f"{number} may be {' or '.join(found)}.", "Give the whole number.")
        if not found:
            raise UsageError(
                f"There is no run {number or 'with an empty number'}.", "`dietrich status` lists the runs."
            )
        return self._current(found[0])

    def latest(self, reviews: bool) -> RunRecord:
        """A card that has not begun, or an unwanted review, only where there is nothing else."""
        found = self._numbers("(state != 'queued' OR kind = 'run') AND (kind != 'review' OR ?)", reviews)
        if not (found := found or self._numbers("1")):
            raise UsageError("There has been no run in this repository.", 'Start one with `dietrich "your task"`.')
        return self._current(found[0])

    def add_event(self, number: str, event: Event) -> None:
        self._ask("INSERT INTO events VALUES (NULL, ?, ?, ?, ?)", number, event.time, event.kind, event.text)

    def events(self, number: str, after: int = 0) -> dict[int, Event]:
        rows = self._ask("SELECT id, time, kind, text FROM events WHERE run = ? AND id > ? ORDER BY id", number, after)
        return {id: Event(time=at, kind=kind, text=text) for id, at, kind, text in rows}

    def add_instruction(self, number: str, kind: InstructionKind, words: str, command: str = "") -> None:
        self._ask("INSERT INTO orders VALUES (NULL, ?, ?, ?, ?)", number, kind, words, command)
        self.add_event(number, Event(kind="note", text=f"{kind.capitalize()}: {words}".rstrip(": ")))

    def instructions(self, number: str) -> list[Instruction]:
        return [
            Instruction(*row) for row in self._ask("SELECT id, kind, text, command FROM orders WHERE run = ?", number)
        ]

    def drop_instructions(self, number: str, kind: InstructionKind, id: int | None = None) -> None:
        self._ask("DELETE FROM orders WHERE run = ? AND kind = ? AND id = coalesce(?, id)", number, kind, id)

    def forget(self, numbers: list[str], before: float) -> int:
        """These runs' events, and results older than `before`. Gives the number of runs that still had any."""
        those = "FROM events WHERE run IN (SELECT value FROM json_each(?))"
        ((count,),) = self._ask(f"SELECT count(DISTINCT run) {those}", json.dumps(numbers))
        self._ask(f"DELETE {those}", json.dumps(numbers))
        # A bare tree id records which tree the user's packages belong to. That cannot be worked out again.
        self._ask("DELETE FROM results WHERE time < ? AND record GLOB '*[^0-9a-f]*'", before)
        self._ask("VACUUM")
        return int(count)

    def get(self, key: str) -> str | None:
        return next((str(record) for (record,) in self._ask("SELECT record FROM results WHERE key = ?", key)), None)

    def put(self, key: str, record: str | None) -> None:
        if record is None:
            self._ask("DELETE FROM results WHERE key = ?", key)
        else:
            self._ask("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", key, time.time(), record)

    def dismissed(self) -> list[str]:
        return [mark for (mark,) in self._ask("SELECT fingerprint FROM dismissed")]

    def dismiss(self, mark: str, dismissed: bool) -> None:
        add = "INSERT OR IGNORE INTO dismissed VALUES (?)"
        remove = "DELETE FROM dismissed WHERE fingerprint = ?"
        self._ask(add if dismissed else remove, mark)
