"""The journal's tables. `docs/journal.md` describes them for users."""

from streamproc.store.database import Format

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
CREATE TABLE changes (
    pass INTEGER NOT NULL REFERENCES passes,
    time REAL NOT NULL,
    settings INTEGER NOT NULL REFERENCES settings
);
CREATE INDEX changes_by_pass ON changes (pass);
CREATE TABLE appearances (
    id TEXT PRIMARY KEY,
    pass INTEGER NOT NULL REFERENCES passes,
    settings INTEGER NOT NULL REFERENCES settings,
    query TEXT NOT NULL,
    start REAL NOT NULL,
    end REAL NOT NULL,
    score REAL NOT NULL,
    closing TEXT,
    written REAL NOT NULL,
    review TEXT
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
CREATE INDEX gaps ON events (pass) WHERE kind = 'unwatched';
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

FORMAT = Format("journal", application_id=0x53504A4C, version=1, tables=_TABLES)
