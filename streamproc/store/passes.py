"""The journal's statements: beginning a pass, writing to it, and closing what was left open."""

import json
import os
import sqlite3
import time
from collections.abc import Sequence

from streamproc.core.errors import SourceError
from streamproc.core.events import (
    Appeared,
    Disappeared,
    Event,
    SourceLost,
    SourceReady,
    event_from,
    in_utc,
)
from streamproc.core.passes import Claim, Entry, Place, Reached
from streamproc.core.records import Evidence, Ongoing, Sighted
from streamproc.store.database import text

Database = sqlite3.Connection
_UNFINISHED = "('waiting', 'watching', 'lost', 'silent')"


def begin(db: Database, claim: Claim) -> tuple[Place, list[Event]]:
    source, settings = text(claim.source), settings_id(db, claim.settings)
    earlier = db.execute(
        "SELECT * FROM passes WHERE source = ? ORDER BY id DESC", [source]
    ).fetchall()
    same = next((row for row in earlier if _is_same_work(db, row, claim)), None)
    is_replayed = claim.replay and same is not None and same["clock"] is None
    left_open = [row["id"] for row in earlier if not (is_replayed and row is same)]
    events = [event for number in left_open for event in interrupt(db, number)]
    number = same["id"] if same else _add_pass(db, claim, settings, len(earlier))
    db.execute(
        """UPDATE passes SET turn = turn + 1, written = ?, settings = ?,
        state = CASE state WHEN 'ended' THEN state ELSE 'waiting' END WHERE id = ?""",
        [time.time(), settings, number],
    )
    turn, edition, after, clock, state = db.execute(
        "SELECT turn, edition, time, clock, state FROM passes WHERE id = ?", [number]
    ).fetchone()
    after = None if is_replayed or (clock is None and not after) else after
    return Place(claim.source, number, turn, edition, after, clock, state == "ended"), events


def _is_same_work(db: Database, earlier: sqlite3.Row, claim: Claim) -> bool:
    """A file must have the same settings. A stream's may change as it runs."""
    if earlier["content"] != claim.content or earlier["is_mixed"]:
        return False
    if not claim.path:
        return earlier["clock"] is None or earlier["state"] != "ended"
    (used,) = db.execute(
        "SELECT document FROM settings WHERE id = ?", [earlier["settings"]]
    ).fetchone()
    before, now = (json.loads(own) | {"version": None} for own in (used, claim.settings))
    return bool(before == now)


def settings_id(db: Database, document: str) -> int:
    db.execute("INSERT OR IGNORE INTO settings (document) VALUES (?)", [document])
    return int(db.execute("SELECT id FROM settings WHERE document = ?", [document]).fetchone()[0])


def _add_pass(db: Database, claim: Claim, settings: int, edition: int) -> int:
    """A stream's time counts on from where the last live pass of its name ended."""
    last_live = (
        "SELECT time, clock FROM passes WHERE source = ? AND clock IS NOT NULL ORDER BY id DESC"
    )
    found = None if claim.path else db.execute(last_live, [text(claim.source)]).fetchone()
    reached, clock = found or (None, None)
    db.execute("UPDATE passes SET turn = turn + 1 WHERE source = ?", [text(claim.source)])
    path = claim.path and os.fsencode(claim.path)
    added = db.execute(
        """INSERT INTO passes
        (source, edition, content, path, settings, start, time, clock, written)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)""",
        [text(claim.source), edition, claim.content, path, settings, reached or 0, reached, clock],
    )
    db.execute("INSERT INTO changes VALUES (?, ?, ?)", [added.lastrowid, reached or 0, settings])
    return added.lastrowid or 0


def write(db: Database, place: Place, entries: Sequence[Entry], reached: Reached) -> list[Event]:
    found = db.execute("SELECT turn, state, time, clock FROM passes WHERE id = ?", [place.number])
    turn, state, latest, clock = found.fetchone() or [None] * 4
    if turn != place.turn:
        raise SourceError("another runner has taken it over")
    if state == "silent" and reached.clock is not None:
        latest = round(latest + 0.001, 3)  # at the same time, it could pass for an earlier one
        ready = SourceReady(source=place.source, time=latest, utc=in_utc(reached.clock + latest))
        entries, state = [ready, *entries], "watching"
    if reached.settings:
        since = max(latest or 0, reached.time)
        _change_settings(db, place.number, settings_id(db, reached.settings), since)
    for entry in entries:
        if isinstance(entry, Appeared):
            _open(db, place.number, entry)
        elif isinstance(entry, SourceLost | SourceReady):
            state = "lost" if isinstance(entry, SourceLost) else "watching"
    events = [
        entry for entry in entries if _add(db, place.number, entry) and isinstance(entry, Event)
    ]
    if reached.clock is not None:
        clock, latest = reached.clock, max(latest or 0, reached.time)
    elif clock is None or reached.time:  # it is finite, whatever an earlier one of its name was
        clock, latest = None, max(reached.time, 0 if clock else latest or 0)
    db.execute(
        """UPDATE passes SET time = ?, duration = ?, clock = ?, state = ?, written = ?,
        start = min(start, ?) WHERE id = ?""",
        [
            latest,
            reached.duration,
            clock,
            reached.outcome or state,
            time.time(),
            latest or 0,
            place.number,
        ],
    )
    return events


def _change_settings(db: Database, number: int, settings: int, since: float) -> None:
    last = "SELECT settings FROM changes WHERE pass = ? ORDER BY rowid DESC"
    if db.execute(last, [number]).fetchone()[0] != settings:
        # A file whose queries change midway has been watched whole for neither set.
        db.execute(
            "UPDATE passes SET settings = ?, is_mixed = path NOT NULL WHERE id = ?",
            [settings, number],
        )
        db.execute("INSERT INTO changes VALUES (?, ?, ?)", [number, since, settings])


def interrupt(db: Database, number: int) -> list[Event]:
    """Close a pass's open appearances. If it is resumed, that is after their ends."""
    rows = db.execute(
        "SELECT closing FROM appearances WHERE pass = ? AND closing IS NOT NULL", [number]
    )
    closings = [event_from(json.loads(closing)) for (closing,) in rows.fetchall()]
    for closing in closings:
        db.execute(
            "UPDATE passes SET time = max(coalesce(time, 0), ?) WHERE id = ?",
            [closing.time, number],
        )
    return [closing for closing in closings if _add(db, number, closing)]


def interrupt_all(db: Database) -> list[Event]:
    numbers = db.execute(
        "SELECT DISTINCT pass FROM appearances WHERE closing IS NOT NULL"
    ).fetchall()
    db.execute(f"UPDATE passes SET state = 'interrupted' WHERE state IN {_UNFINISHED}")
    return [event for (number,) in numbers for event in interrupt(db, number)]


def give_up(db: Database, before: float) -> list[Event]:
    """Report the live sources whose runners have not written since `before`."""
    events = []
    for number, source, latest, clock in db.execute(
        "SELECT id, source, time, clock FROM passes WHERE state = 'watching' AND written < ?",
        [before],
    ).fetchall():
        db.execute("UPDATE passes SET state = 'silent' WHERE id = ?", [number])
        events += interrupt(db, number)
        cause, utc = "its runner has fallen silent", in_utc(clock + latest)
        lost = SourceLost(source=source, time=round(latest, 3), utc=utc, cause=cause)
        events += [lost] * _add(db, number, lost)
    return events


def _open(db: Database, number: int, event: Appeared) -> None:
    review = "unverified" if event.verified is False else None
    shared = {k: v for k, v in vars(event).items() if k != "kind"}
    closing = Disappeared(**shared, start=event.time, end=event.time, reason="interrupted")
    db.execute(
        """INSERT OR IGNORE INTO appearances
        SELECT ?, id, settings, ?, ?, ?, ?, ?, ?, ? FROM passes WHERE id = ?""",
        [
            *(event.appearance, text(event.query), event.time, event.time, event.score),
            *(json.dumps(closing.to_dict()), time.time(), review, number),
        ],
    )


def _add(db: Database, number: int, entry: Entry) -> bool:
    """Whether it is new."""
    if isinstance(entry, Ongoing | Disappeared):
        _update(db, entry)
    if isinstance(entry, Sighted):
        shown = json.dumps(entry.outlines, separators=(",", ":")), json.dumps(entry.scores)
        _attach(db, "sightings", entry.appearance, entry.time, *entry.displayed, *shown)
    elif isinstance(entry, Evidence):
        _attach(
            db, "evidence", entry.appearance, entry.kind, entry.time, entry.media_type, entry.data
        )
    elif isinstance(entry, Event):
        added = db.execute(
            """INSERT OR IGNORE INTO events (pass, id, kind, appearance, body, written)
            VALUES (?, ?, ?, (SELECT id FROM appearances WHERE id = ?), ?, ?)""",
            [
                *(number, entry.id, entry.kind, getattr(entry, "appearance", None)),
                *(json.dumps(entry.to_dict()), time.time()),
            ],
        )
        return bool(added.rowcount)
    return False


def _update(db: Database, entry: Ongoing | Disappeared) -> None:
    """One that has been closed stays as its event told of it."""
    event = entry.closing if isinstance(entry, Ongoing) else entry
    db.execute(
        """UPDATE appearances SET start = :start, end = :end, score = :score, written = :now,
        closing = :closing WHERE id = :id AND closing IS NOT NULL""",
        vars(event)
        | {"id": event.appearance, "now": time.time()}
        | {"closing": json.dumps(event.to_dict()) if isinstance(entry, Ongoing) else None},
    )


def _attach(db: Database, table: str, appearance: str, *values: object) -> None:
    """Unless retention has already removed the appearance."""
    marks = ", ".join("?" * len(values))
    statement = f"INSERT OR REPLACE INTO {table} SELECT id, {marks} FROM appearances WHERE id = ?"
    db.execute(statement, [*values, appearance])
