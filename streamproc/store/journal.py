"""The journal: one SQLite file with one writer, which any number of others may read."""

import json
import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from streamproc.core.errors import JournalError
from streamproc.core.events import Event, event_from
from streamproc.core.passes import Claim, Entry, Place, Reached
from streamproc.core.records import Evidence, Sighted
from streamproc.store import passes, schema
from streamproc.store.database import lock_for_writing, open_database
from streamproc.store.retention import Retention

_PRUNE_EVERY = 600.0  # seconds
_POSITION_EVERY = 2.0  # seconds between writes that hold nothing but the position


class Journal:
    """Safe to share between threads."""

    def __init__(self, path: Path, retention: Retention) -> None:
        self._path, self.retention = path, retention
        self._db = open_database(path, schema.FORMAT, create=True)
        self._lock_file = lock_for_writing(path, self._db)
        self._changed = threading.Condition()
        self._opened_at, self._pruned_at = time.time(), 0.0
        self._positioned_at: dict[int, float] = {}
        self.sinks: Sequence[str] = ()
        """Those whose undelivered events must be kept."""

    def recover(self) -> list[Event]:
        """Close the appearances that an earlier run has left open."""
        with self._transaction() as db:
            return passes.interrupt_all(db)

    def give_up(self, seconds: float) -> list[Event]:
        if time.time() - self._opened_at < seconds:  # it was we who were away
            return []
        with self._transaction() as db:
            return passes.give_up(db, time.time() - seconds)

    def begin(self, claim: Claim) -> tuple[Place, Sequence[Event]]:
        with self._transaction() as db:
            return passes.begin(db, claim)

    def write(self, place: Place, entries: Sequence[Entry], reached: Reached) -> Sequence[Event]:
        now, last = time.monotonic(), self._positioned_at.get(place.number, 0)
        if not (entries or reached.outcome or reached.settings) and now - last < _POSITION_EVERY:
            return []
        self._positioned_at[place.number] = now
        if reached.outcome:
            del self._positioned_at[place.number]
        with self._transaction() as db:
            events = passes.write(db, place, entries, reached)
            self._changed.notify_all()
        is_large = any(isinstance(entry, Evidence) for entry in entries)
        self._prune(
            is_due=now - self._pruned_at > _PRUNE_EVERY or not self._pruned_at,
            may_have_grown=is_large,
        )
        return events

    def cursor(self, sink: str) -> tuple[int, dict[str, Any]]:
        """The last event that `sink` has got, and its state then. A new sink starts from now."""
        with self._transaction() as db:
            db.execute("INSERT OR IGNORE INTO cursors VALUES (?, ?, '{}')", [sink, self.latest])
            row = db.execute("SELECT number, state FROM cursors WHERE sink = ?", [sink]).fetchone()
            return row[0], json.loads(row[1])

    def move_cursor(self, sink: str, number: int, state: dict[str, Any]) -> None:
        with self._transaction() as db:
            db.execute("REPLACE INTO cursors VALUES (?, ?, ?)", [sink, number, json.dumps(state)])

    def events_after(self, number: int, most: int, timeout: float) -> list[tuple[int, Event]]:
        """Each with its number. Waits a while if there are none."""
        statement = "SELECT number, body FROM events WHERE number > ? ORDER BY number LIMIT ?"
        with self._transaction() as db:
            if not (rows := db.execute(statement, [number, most]).fetchall()):
                self._changed.wait(timeout)
            return [(own, event_from(json.loads(body))) for own, body in rows]

    def events_of(self, place: Place, after: int) -> list[Event]:
        # The plus keeps SQLite from reading all the pass's events, through their index.
        statement = "SELECT body FROM events WHERE number > ? AND +pass = ? ORDER BY number"
        with self._transaction() as db:
            rows = db.execute(statement, [after, place.number]).fetchall()
        return [event_from(json.loads(body)) for (body,) in rows]

    @property
    def latest(self) -> int:
        """The number of the newest event, or 0."""
        with self._transaction() as db:
            return int(db.execute("SELECT ifnull(max(number), 0) FROM events").fetchone()[0])

    def count_after(self, number: int) -> int:
        with self._transaction() as db:
            return int(
                db.execute("SELECT count(*) FROM events WHERE number > ?", [number]).fetchone()[0]
            )

    def still(self, event: Event) -> tuple[Evidence, Sighted] | None:
        appearance = getattr(event, "appearance", "")
        with self._transaction() as db:
            row = db.execute(
                """SELECT time, media_type, data, width, height, outlines, scores FROM evidence
                JOIN sightings USING (appearance, time) WHERE appearance = ? AND kind = 'still'""",
                [appearance],
            ).fetchone()
        if not row:
            return None
        seen = Sighted(appearance, row[0], row[3:5], json.loads(row[5]), json.loads(row[6]))
        return Evidence(appearance, "still", *row[:3]), seen

    def wake(self) -> None:
        """End every wait in `events_after`."""
        with self._changed:
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._db.close()
        self._lock_file.close()

    def _prune(self, is_due: bool, may_have_grown: bool) -> None:
        if self.retention == Retention() or not (is_due or may_have_grown):
            return
        with self._transaction() as db:
            if is_due or self.retention.is_exceeded(db):
                self._pruned_at = time.monotonic()
                cursors = dict(db.execute("SELECT sink, number FROM cursors").fetchall())
                self.retention.apply(
                    db, min((cursors.get(s, 0) for s in self.sinks), default=1 << 62)
                )
                db.executescript("PRAGMA incremental_vacuum")

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._changed, self._db:
                yield self._db
        except (sqlite3.IntegrityError, sqlite3.InterfaceError) as error:
            raise ValueError(f"it cannot be stored: {error}") from None
        except sqlite3.ProgrammingError as error:
            kind = JournalError if self._lock_file.closed else ValueError
            raise kind(f"it cannot be stored: {error}") from None
        except sqlite3.Error as error:
            is_full = shutil.disk_usage(self._path.absolute().parent).free < 1 << 20
            cause = "the disk is full" if is_full else error
            raise JournalError(f"{self._path}: cannot write to the journal: {cause}") from None
