"""An archive's SQLite file: what it holds, and in which other files. `docs/archive.md` has more."""

import os
import sqlite3
from pathlib import Path
from typing import Any

from streamproc import Format, Holding, UsageError, open_database

FILE = "catalogue.sqlite"
FORMAT = Format(
    "archive",
    application_id=0x53504152,
    version=1,
    tables="""
CREATE TABLE model (fingerprint TEXT NOT NULL);
CREATE TABLE videos (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name BLOB NOT NULL,
    path BLOB UNIQUE,
    content TEXT NOT NULL,
    time REAL,
    is_whole INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE keyframes (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    video INTEGER NOT NULL REFERENCES videos,
    time REAL NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    displayed_width INTEGER NOT NULL,
    displayed_height INTEGER NOT NULL,
    clock REAL
);
CREATE INDEX keyframes_by_video ON keyframes (video);
CREATE TABLE shards (
    first INTEGER PRIMARY KEY,
    last INTEGER NOT NULL,
    patches INTEGER NOT NULL,
    words BLOB NOT NULL,
    ids BLOB NOT NULL,
    codes BLOB NOT NULL,
    scenes BLOB NOT NULL,
    vectors BLOB NOT NULL
);
CREATE TABLE segments (
    name TEXT PRIMARY KEY,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    patches INTEGER NOT NULL
);
CREATE TABLE removals (first INTEGER NOT NULL, last INTEGER NOT NULL);
""",
)


def open_catalogue(folder: Path, create: bool = False) -> sqlite3.Connection:
    try:
        if not (folder / FILE).exists():
            if not create:
                raise UsageError(
                    f"{folder}: there is no archive here; `streamproc index` makes one"
                )
            folder.mkdir(parents=True, exist_ok=True)
            if any(
                not path.name.startswith(".") and path.name != "lost+found"
                for path in folder.iterdir()
            ):
                raise UsageError(f"{folder}: it holds other files; an archive needs its own folder")
    except OSError as error:
        raise UsageError(f"{folder}: {error.strerror}") from None
    return open_database(folder / FILE, FORMAT, create)


def check_model(db: sqlite3.Connection, folder: Path, fingerprint: str) -> None:
    for (made_with,) in db.execute("SELECT fingerprint FROM model"):
        if made_with != fingerprint:
            raise UsageError(
                f"{folder}: it was indexed with the model {made_with}, not {fingerprint}"
            )


def holding(video: sqlite3.Row | dict[str, Any]) -> Holding:
    path = video["path"] and os.fsdecode(video["path"])
    return Holding(
        os.fsdecode(video["name"]),
        path,
        video["time"] or 0,
        bool(video["is_whole"]),
        video["content"],
    )


def forget(db: sqlite3.Connection, video: int) -> None:
    """Its patches are found no more. They leave the segments when those are next tidied."""
    db.execute(
        """INSERT INTO removals SELECT min(number), max(number) FROM (
            SELECT number, number - row_number() OVER (ORDER BY number) AS run
            FROM keyframes WHERE video = ?) GROUP BY run""",
        [video],
    )
    db.execute(
        "DELETE FROM shards WHERE first IN (SELECT number FROM keyframes WHERE video = ?)", [video]
    )
    db.execute("DELETE FROM keyframes WHERE video = ?", [video])
    db.execute("DELETE FROM videos WHERE id = ?", [video])
