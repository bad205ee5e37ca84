"""Stores a repository's runs, events and cached results in SQLite, in the git common dir."""

import json
import sqlite3
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from dietrich.base.errors import Inconclusive, UsageError
from dietrich.base.locks import locked
from dietrich.model.events import Event
from dietrich.model.plan import Plan
from dietrich.model.run import Instruction, InstructionKind, RunKind, RunRecord
from dietrich.model.verdict import Finding, State, Verdict
from dietrich_adapters.secrets import known_names, scrub, scrub_all

FORMAT = 5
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
-- A run that does not say where its settings came from keeps them all. Newer SQLite needs json() around a subquery.
UPDATE runs SET record = json_set(
  record, '$.given', json((SELECT json_group_object(key, 'the command line') FROM json_each(record, '$.settings')))
) WHERE json_valid(record) AND json_extract(record, '$.given') IS NULL;
-- A setting that was given at its default was not stored. These two were off by default.
UPDATE runs SET record = json_insert(record, '$.settings.sandbox', json('false'))
WHERE json_valid(record) AND json_extract(record, '$.given.sandbox') IS NOT NULL;
UPDATE runs SET record = json_insert(record, '$.settings.allow_known_failures', json('false'))
WHERE json_valid(record) AND json_extract(record, '$.given.allow_known_failures') IS NOT NULL;
"""
_FROM_FORMAT_2 = "CREATE TABLE set_aside (name TEXT PRIMARY KEY);"
_CLEANED_OF = "CREATE TABLE cleaned_of (name TEXT PRIMARY KEY);"
"""The names of the secrets that were removed. The table is empty unless an earlier format may have stored some."""
_FROM_FORMAT_3 = _CLEANED_OF + "INSERT INTO cleaned_of VALUES ('');"
_FROM_FORMAT_4 = """
ALTER TABLE dismissed ADD COLUMN remark TEXT NOT NULL DEFAULT '';
ALTER TABLE dismissed ADD COLUMN reason TEXT NOT NULL DEFAULT '';
"""
_UPGRADES = {
    0: SCHEMA + _FROM_FORMAT_2 + _CLEANED_OF + _FROM_FORMAT_4,
    1: _FROM_FORMAT_1 + _FROM_FORMAT_2 + _FROM_FORMAT_3 + _FROM_FORMAT_4,
    2: _FROM_FORMAT_2 + _FROM_FORMAT_3 + _FROM_FORMAT_4,
    3: _FROM_FORMAT_3 + _FROM_FORMAT_4,
    4: _FROM_FORMAT_4,
}
"""The SQL that brings a file from each earlier format to the present one. An empty file has the format 0."""
_REMOVE_SECRETS = """
BEGIN IMMEDIATE;
UPDATE runs SET record = scrub_record(record);
UPDATE events SET text = scrub(text);
UPDATE orders SET text = scrub(text), command = scrub(command);
UPDATE OR REPLACE set_aside SET name = scrub(name);
UPDATE results SET record = scrub_record(record) WHERE key LIKE 'round/%';
-- The other results are a cache.
DELETE FROM results WHERE key NOT LIKE 'round/%' AND (record != scrub(record) OR record != scrub_record(record));
COMMIT;
"""

RECENT_DISMISSALS = 20
KINDS = get_args(RunKind)
STATES = get_args(State)
_EXACT_FIELDS = {"root", "folder", "checkout", "branch", "parent", "base", "tree", "commit", "ref", "session", "agent"}
"""Dietrich finds things again by these, so a chance likeness to a secret must not change them."""
Model = TypeVar("Model", bound=BaseModel)


def dump(model: BaseModel) -> str:
    """Serialize with `json`, because pydantic refuses the surrogates that stand for a path that is not UTF-8."""
    return json.dumps(scrub_all(model.model_dump(), _EXACT_FIELDS))


def load(kind: type[Model], record: str) -> Model:
    """Ignore unknown fields and settings, because a later version may have stored them."""
    return kind.model_validate(json.loads(record), extra="ignore")


def _dump_run(record: RunRecord) -> str:
    """Store only the settings that were given, even at their defaults, because a default may change."""
    settings = record.settings.without_secrets().model_dump(exclude_unset=True)
    return json.dumps(scrub_all(record.model_dump(exclude={"settings"}), _EXACT_FIELDS) | {"settings": settings})


def _scrub_record(record: str) -> str:
    """A record without a secret is returned as it is."""
    try:
        stored = json.loads(record)
        cleaned = scrub_all(stored, _EXACT_FIELDS)
        if isinstance(stored, dict) and "settings" in stored:  # `resume` must see that a command has lost a secret.
            settings = load(RunRecord, record).settings.without_secrets()
            cleaned["settings"] |= settings.model_dump(exclude_unset=True)
    except ValueError:
        return scrub(record)
    return record if cleaned == stored else json.dumps(cleaned)


class Ledger:
    def __init__(self, common_dir: Path) -> None:
        self.folder = common_dir / "dietrich"
        self.path = self.folder / "ledger.db"
        self._thread_lock = threading.RLock()
        self.lock_folder = self.folder / "locks"
        self.lock_folder.mkdir(parents=True, exist_ok=True)
        with self._translated_errors():
            self._db = sqlite3.connect(self.path, timeout=60, isolation_level=None, check_same_thread=False)
        if self._format() in _UPGRADES:
            with self.lock("ledger"), self._translated_errors():
                if script := _UPGRADES.get(self._format()):  # Another process may have been first.
                    transaction = f"BEGIN IMMEDIATE; {script} PRAGMA user_version = {FORMAT}; COMMIT;"
                    self._db.executescript(f"PRAGMA journal_mode = WAL; {transaction}")
        if self._format() > FORMAT:
            raise UsageError(f"The ledger {self.path} was written by a newer Dietrich.", "Upgrade Dietrich.")
        self._query("PRAGMA synchronous = NORMAL")
        with suppress(Inconclusive):  # On a full disk, the next command tries again.
            self._remove_old_secrets()

    def _remove_old_secrets(self) -> None:
        """This is done again whenever the filter knows a further secret, because a shell may lack some variables."""
        cleaned_of = {name for (name,) in self._query("SELECT name FROM cleaned_of")}
        names = {"keys that are known by their shape", *known_names()}
        if not cleaned_of or names <= cleaned_of:
            return
        self._db.create_function("scrub", 1, lambda words: words and scrub(words))
        self._db.create_function("scrub_record", 1, _scrub_record)
        with self._translated_errors(), self._db:
            self._db.executescript(_REMOVE_SECRETS)
        if self._erase_deleted():
            self._query("INSERT OR IGNORE INTO cleaned_of SELECT value FROM json_each(?)", json.dumps([*names]))

    def _erase_deleted(self) -> bool:
        """Return False if another process has kept the WAL from being emptied."""
        # VACUUM writes the whole database into the WAL. Only the checkpoint shortens the file and empties the WAL.
        self._query("VACUUM")
        ((is_busy, _, _),) = self._query("PRAGMA wal_checkpoint(TRUNCATE)")
        return not is_busy

    def _format(self) -> int:
        return int(self._query("PRAGMA user_version")[0][0])

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, ValidationError, json.JSONDecodeError) as error:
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

    def add(self, record: RunRecord, highest_used: int = 0) -> RunRecord:
        """Store the record under this year's next run number. Its serial is also above `highest_used`."""
        year = time.localtime().tm_year
        with self.lock("ledger"):
            highest_stored = self._query("SELECT max(serial) FROM runs WHERE year = ?", year)[0][0] or 0
            serial = max(highest_used, highest_stored) + 1
            record = record.but(number=f"{year}-{serial:04}")
            row = (year, serial, record.number, record.kind, record.state, _dump_run(record))
            self._query("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?)", *row)
        return record

    def save(self, record: RunRecord) -> None:
        sql = "UPDATE runs SET state = ?, record = ? WHERE number = ?"
        self._query(sql, record.state, _dump_run(record), record.number)

    def runs(self, kinds: Collection[str] = KINDS, states: Collection[str] = STATES) -> Iterator[RunRecord]:
        """Load the runs lazily, newest first. In `states`, `running` also selects the interrupted runs."""
        wanted = "kind IN (SELECT value FROM json_each(?)) AND state IN (SELECT value FROM json_each(?))"
        return map(self._current, self._numbers(wanted, json.dumps([*kinds]), json.dumps([*states])))

    def _numbers(self, where: str, *values: Any) -> list[str]:
        rows = self._query(f"SELECT number FROM runs WHERE {where} ORDER BY year DESC, serial DESC", *values)
        return [number for (number,) in rows]

    def _current(self, number: str) -> RunRecord:
        record = self.stored(number)
        # The record is read again, because the run may have ended just before the lock was checked.
        return self.load_idle(number) if record.state == "running" and not self.is_locked(number) else record

    def load_idle(self, number: str) -> RunRecord:
        """Load a run that no other process holds. If it is stored as running, it was interrupted.

        A step that began early waits for the one before it again.
        """
        record = self.stored(number)
        if record.state != "running":
            return record
        return record.but(state="queued" if record.is_ahead else "interrupted")

    def stored(self, number: str) -> RunRecord:
        with self._translated_errors():
            return load(RunRecord, self._query("SELECT record FROM runs WHERE number = ?", number)[0][0])

    def is_locked(self, number: str) -> bool:
        """Return whether a live process holds this run's lock."""
        with locked(self.lock_folder / number, wait=False, shared=True) as free:
            return free is None

    def is_followed(self, record: RunRecord) -> bool:
        return (self.lock_folder / record.follower).exists() and self.is_locked(record.follower)

    def run(self, number: str) -> RunRecord:
        """Find a run by its number, or by the serial alone."""
        is_serial = number.isascii() and number.isdigit() and len(number) < 10
        found = self._numbers("serial = ?", int(number)) if is_serial else self._numbers("number = ?", number)
        if len(found) > 1:
            raise UsageError(f"{number} may be {' or '.join(found)}.", "Give the full run number.")
        if not found:
            cause = f"There is no run {number or 'with an empty number'}."
            raise UsageError(cause, "`dietrich status` lists the runs.")
        return self._current(found[0])

    def latest(self, reviews: bool) -> RunRecord:
        """Return the latest run, or the step that its plan has reached.

        Queued cards are skipped, and so are reviews if `reviews` is False, unless there is nothing else.
        """
        found = self._numbers("(state != 'queued' OR kind = 'run') AND (kind != 'review' OR ?)", reviews)
        if not (found := found or self._numbers("1")):
            raise UsageError("There has been no run in this repository.", 'Start one with `dietrich "your task"`.')
        return self.plan(self._current(found[0])).reached

    def job(self, record: RunRecord) -> list[RunRecord]:
        """Return all runs for this run's task, oldest first: the steps of its plan and the amendments."""
        first = record.job or record.number
        since_first = "(year, serial) > (SELECT year, serial FROM runs WHERE number = ?1)"
        later = self._numbers(f"{since_first} AND json_extract(record, '$.job') = ?1", first)
        return [record if number == record.number else self._current(number) for number in (first, *later[::-1])]

    def following(self, url: str) -> list[RunRecord]:
        """Return the amendments that `follow` has made for this pull request, oldest first."""
        return list(map(self._current, self._numbers("json_extract(record, '$.follows.url') = ?", url)[::-1]))

    def plan(self, record: RunRecord) -> Plan:
        has_several_steps = record.number and (record.job or record.then) and not record.amends
        return Plan([run for run in self.job(record) if not run.amends] if has_several_steps else [record])

    def outcome(self, record: RunRecord) -> Verdict:
        return self.plan(record).outcome(record)

    def add_event(self, number: str, event: Event) -> None:
        self._query("INSERT INTO events VALUES (NULL, ?, ?, ?, ?)", number, event.time, event.kind, scrub(event.text))

    def events(self, numbers: list[str], after: int = 0) -> dict[int, Event]:
        wanted = "run IN (SELECT value FROM json_each(?)) AND id > ?"
        sql = f"SELECT id, time, kind, text FROM events WHERE {wanted} ORDER BY id"
        rows = self._query(sql, json.dumps(numbers), after)
        return {id: Event(time=at, kind=kind, text=text) for id, at, kind, text in rows}

    def add_instruction(self, number: str, kind: InstructionKind, words: str, command: str = "") -> None:
        self._query("INSERT INTO orders VALUES (NULL, ?, ?, ?, ?)", number, kind, scrub(words), scrub(command))
        self.add_event(number, Event(kind="note", text=f"{kind.capitalize()}: {words}".rstrip(": ")))

    def instructions(self, number: str) -> list[Instruction]:
        rows = self._query("SELECT id, kind, text, command FROM orders WHERE run = ?", number)
        return [Instruction(*row) for row in rows]

    def is_asked_to_pause(self, number: str) -> bool:
        return any(order.kind == "pause" for order in self.instructions(number))

    def drop_instructions(self, number: str, kind: InstructionKind, id: int | None = None) -> None:
        self._query("DELETE FROM orders WHERE run = ? AND kind = ? AND id = coalesce(?, id)", number, kind, id)

    def forget(self, numbers: list[str], before: float, except_keys: list[str]) -> int:
        """Delete these runs' events, and the results older than `before`. Return how many runs still had events."""
        events_of_runs = "FROM events WHERE run IN (SELECT value FROM json_each(?))"
        ((count,),) = self._query(f"SELECT count(DISTINCT run) {events_of_runs}", json.dumps(numbers))
        self._query(f"DELETE {events_of_runs}", json.dumps(numbers))
        is_old = "time < ? AND key NOT IN (SELECT value FROM json_each(?))"
        self._query(f"DELETE FROM results WHERE {is_old}", before, json.dumps(except_keys))
        self._erase_deleted()
        return int(count)

    def failures_set_aside(self) -> list[str]:
        """Return the tests and commands that the user has set aside, and that have not passed since."""
        return [name for (name,) in self._query("SELECT name FROM set_aside ORDER BY name")]

    def set_aside(self, names: Collection[str]) -> None:
        self._query("INSERT OR IGNORE INTO set_aside SELECT value FROM json_each(?)", json.dumps([*map(scrub, names)]))

    def take_back(self, names: Collection[str]) -> None:
        self._query("DELETE FROM set_aside WHERE name IN (SELECT value FROM json_each(?))", json.dumps([*names]))

    def dismissed(self) -> list[str]:
        return [fingerprint for (fingerprint,) in self._query("SELECT fingerprint FROM dismissed")]

    def dismissals(self) -> list[tuple[str, str]]:
        """Return the latest dismissed remarks that have a reason, each with that."""
        sql = "SELECT remark, reason FROM dismissed WHERE reason != '' ORDER BY rowid DESC LIMIT ?"
        return [(remark, reason) for remark, reason in self._query(sql, RECENT_DISMISSALS)]

    def note_findings(self, findings: list[Finding]) -> None:
        """Keep what each finding said, because `dismiss` is given only its fingerprint."""
        for finding in findings:
            self.put(f"finding/{finding.fingerprint}", f"{finding.path}: {finding.what}")

    def dismiss(self, fingerprint: str, reason: str) -> None:
        remark = self.get(f"finding/{fingerprint}") or ""
        verb = "REPLACE" if reason else "IGNORE"
        self._query(f"INSERT OR {verb} INTO dismissed VALUES (?, ?, ?)", fingerprint, remark, scrub(reason))

    def undo_dismissal(self, fingerprint: str) -> None:
        self._query("DELETE FROM dismissed WHERE fingerprint = ?", fingerprint)
