"""SQLite files that say what they are, and in which format."""

import fcntl
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from streamproc.core.errors import UsageError


@dataclass(frozen=True)
class Format:
    name: str
    application_id: int
    version: int
    tables: str


def open_database(path: Path, format: Format, create: bool) -> sqlite3.Connection:
    """Raises `UsageError`, and changes nothing, if the file is not one that we can read."""
    try:
        address = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
        db = sqlite3.connect(address, 30, check_same_thread=False, uri=True)
    except sqlite3.Error:
        cause = "it cannot be created" if create else f"no such {format.name}"
        raise UsageError(f"{path}: {cause}") from None
    db.row_factory = sqlite3.Row
    try:
        _prepare(db, format, create)
    except (sqlite3.Error, UsageError) as error:
        db.close()
        raise UsageError(f"{path}: {error}") from None
    return db


def _prepare(db: sqlite3.Connection, format: Format, create: bool) -> None:
    owner, version = (
        db.execute(f"PRAGMA {n}").fetchone()[0] for n in ("application_id", "user_version")
    )
    if create and not owner and not db.execute("SELECT 1 FROM sqlite_master").fetchone():
        db.executescript(
            f"""PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;
            BEGIN; {format.tables} PRAGMA application_id = {format.application_id};
            PRAGMA user_version = {format.version}; COMMIT;"""
        )
    elif owner != format.application_id:
        raise UsageError(f"it is not a streamproc {format.name}")
    elif version > format.version:
        raise UsageError(f"it has format {version}, which needs a newer streamproc")
    # A crash or a power cut leaves it whole. The latter may undo the last few writes.
    db.executescript(
        "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 4194304"
    )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Damage shows only when its page is read."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise UsageError(f"{path}: {error}") from None


def lock_for_writing(path: Path, db: sqlite3.Connection) -> TextIO:
    """Held until the result is closed. If that fails, `db` is closed."""
    # Not the file itself: closing any descriptor of that would drop SQLite's own locks.
    try:
        lock = Path(f"{path.resolve()}-lock").open("w")  # noqa: SIM115
    except OSError as error:
        db.close()
        raise UsageError(f"{path}: {error.strerror}") from None
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        db.close()
        lock.close()
        raise UsageError(f"{path}: another streamproc is writing to it") from None
    return lock


def text(name: str) -> str:
    """SQLite takes valid Unicode only, which a file's name need not be."""
    return name.encode(errors="backslashreplace").decode()
