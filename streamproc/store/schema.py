"""The journal's tables. `docs/journal.md` describes them for users."""

import sqlite3
from pathlib import Path

from streamproc.core.errors import UsageError

APPLICATION_ID = 0x53504A4C
FORMAT = 1

_TABLES = """
CREATE TABLE settings (id INTEGER PRIMARY KEY, document TEXT NOT NULL UNIQUE);
CREATE TABLE passes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    source TEXT NOT NULL,
    edition INTEGER NOT NULL,
    content TEXT NOT NULL,
    path BLOB,
    settings INTEGER NOT NULL REFERENCES settings,
    is_mixed INTEGER NOT NULL DEFAULT 0,
    turn INTEGER NOT NULL DEFAULT 0,
    start REAL NOT NULL DEFAULT 0,
    time REAL,
    duration REAL,
    clock REAL,
    state TEXT NOT NULL DEFAULT 'waiting',
    written REAL NOT NULL
);
CREATE INDEX passes_by_source ON passes (source, id);
CREATE TABLE appearances (
    id TEXT PRIMARY KEY,
    pass INTEGER NOT NULL REFERENCES passes,
    settings INTEGER NOT NULL REFERENCES settings,
    query TEXT NOT NULL,
    start REAL NOT NULL,
    end REAL NOT NULL,
    score REAL NOT NULL,
    closing TEXT,
    written REAL NOT NULL
);
CREATE INDEX appearances_by_pass ON appearances (pass, start);
CREATE INDEX open_appearances ON appearances (pass) WHERE closing IS NOT NULL;
CREATE TABLE events (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    pass INTEGER NOT NULL REFERENCES passes,
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    appearance TEXT REFERENCES appearances ON DELETE CASCADE,
    body TEXT NOT NULL,
    written REAL NOT NULL,
    UNIQUE (pass, id)
);
CREATE INDEX events_by_appearance ON events (appearance);
CREATE TABLE sightings (
    appearance TEXT NOT NULL REFERENCES appearances ON DELETE CASCADE,
    time REAL NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    outlines TEXT NOT NULL,
    scores TEXT NOT NULL,
    PRIMARY KEY (appearance, time)
) WITHOUT ROWID;
CREATE TABLE evidence (
    appearance TEXT NOT NULL REFERENCES appearances ON DELETE CASCADE,
    kind TEXT NOT NULL,
    time REAL NOT NULL,
    media_type TEXT NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (appearance, kind)
);
CREATE TABLE cursors (sink TEXT PRIMARY KEY, number INTEGER NOT NULL, state TEXT NOT NULL);
"""


def connect(path: Path, create: bool) -> sqlite3.Connection:
    """Raises `UsageError`, and changes nothing, if the file is not a journal that we can read."""
    try:
        address = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
        db = sqlite3.connect(address, 30, check_same_thread=False, uri=True)
    except sqlite3.Error:
        raise UsageError(
            f"{path}: " + ("it cannot be created" if create else "no such journal")
        ) from None
    db.row_factory = sqlite3.Row
    try:
        _prepare(db, create)
    except (sqlite3.Error, UsageError) as error:
        db.close()
        raise UsageError(f"{path}: {error}") from None
    return db


def _prepare(db: sqlite3.Connection, create: bool) -> None:
    owner, version = (
        db.execute(f"PRAGMA {n}").fetchone()[0] for n in ("application_id", "user_version")
    )
    if create and not owner and not db.execute("SELECT 1 FROM sqlite_master").fetchone():
        db.executescript(
            f"""PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;
            BEGIN; {_TABLES} PRAGMA application_id = {APPLICATION_ID};
            PRAGMA user_version = {FORMAT}; COMMIT;"""
        )
    elif owner != APPLICATION_ID:
        raise UsageError("it is not a streamproc journal")
    elif version > FORMAT:
        raise UsageError(
            f"it has format {version}, from a newer streamproc; this one reads {FORMAT}"
        )
    # A crash or a power cut leaves it whole. The latter may undo the last few writes.
    db.executescript(
        "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 4194304"
    )


def text(name: str) -> str:
    """SQLite takes valid Unicode only, which a file's name need not be."""
    return name.encode(errors="backslashreplace").decode()
