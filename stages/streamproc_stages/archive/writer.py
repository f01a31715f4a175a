"""Adds to an archive, and removes from it: one process at a time, while searches go on."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from streamproc import (
    Claim,
    Event,
    Holding,
    JournalError,
    Place,
    Reached,
    UsageError,
    lock_for_writing,
)
from streamproc_stages.archive import catalogue
from streamproc_stages.archive.stages import Shard

# Patches that may be added during one tidying. SQLite is very slow to shrink after a backlog.
_MOST_AHEAD = 1_500_000


class Writer:
    def __init__(self, folder: Path, fingerprint: str | None) -> None:
        """Without a `fingerprint`, it can only remove."""
        self._folder, self._db = folder, catalogue.open_catalogue(folder, create=bool(fingerprint))
        self._lock_file = lock_for_writing(folder / catalogue.FILE, self._db)
        self._lock, self._tidier = threading.Lock(), ThreadPoolExecutor(1, "tidy")
        self._tidying: Future[None] | None = None
        self._videos: dict[str, int] = {}
        """Of the sources that are being read."""
        self._has_changed, self._ahead = False, 0
        try:
            if fingerprint:
                with self._transaction() as db:
                    catalogue.check_model(db, folder, fingerprint)
                    db.execute(
                        "INSERT INTO model SELECT ? WHERE NOT EXISTS (SELECT 1 FROM model)",
                        [fingerprint],
                    )
        except UsageError:
            self.close()
            raise

    def begin(self, claim: Claim) -> tuple[Place, Sequence[Event]]:
        path = claim.path and os.fsencode(claim.path)
        with self._transaction() as db:
            known = db.execute(
                "SELECT * FROM videos WHERE path = ? OR (path IS NULL AND content = ?)",
                [path, claim.content],
            ).fetchone()
            if known and known["id"] in self._videos.values() and claim.source not in self._videos:
                return Place(claim.source, finished=True), ()  # one file under two names
            if known and known["content"] != claim.content:
                catalogue.forget(db, known["id"])
                known, self._has_changed = None, True
            if known:
                if not known["is_whole"]:
                    self._videos[claim.source] = known["id"]
                return Place(
                    claim.source, after=known["time"] or None, finished=bool(known["is_whole"])
                ), ()
            self._videos[claim.source] = (
                db.execute(
                    "INSERT INTO videos (name, path, content) VALUES (?, ?, ?)",
                    [os.fsencode(claim.source), path, claim.content],
                ).lastrowid
                or 0
            )
        return Place(claim.source), ()

    def write(self, place: Place, entries: Sequence[object], reached: Reached) -> Sequence[Event]:
        """`place` is where reading really began, which a journal may have decided."""
        shards = [entry for entry in entries if isinstance(entry, Shard)]
        if (video := self._videos.get(place.source)) and (shards or reached.outcome):
            with self._transaction() as db:
                (stored,) = db.execute("SELECT time FROM videos WHERE id = ?", [video]).fetchone()
                if reached.clock is not None or (place.after or 0) <= (stored or 0):
                    for shard in shards:
                        if stored is None or shard.end > stored or reached.clock is not None:
                            self._add(db, video, shard, reached.clock)
                    if reached.outcome == "ended":
                        db.execute(
                            "UPDATE videos SET time = ?, is_whole = 1 WHERE id = ?",
                            [reached.time, video],
                        )
                if reached.outcome:
                    del self._videos[place.source]
                if reached.outcome == "failed" or (reached.outcome and not place.after):
                    db.execute("DELETE FROM videos WHERE id = ? AND time IS NULL", [video])
            self._tidy_meanwhile()
        return [entry for entry in entries if isinstance(entry, Event)]

    def remove(self, names: Sequence[str]) -> None:
        with self._transaction() as db:
            db.execute("PRAGMA secure_delete = ON")
            videos = {
                row["id"]: catalogue.holding(row) for row in db.execute("SELECT * FROM videos")
            }
            for name in names:
                own = _meant(name, videos)
                if not own:
                    raise UsageError(f"{self._folder}: it holds nothing called {name!r}")
                for number in own:
                    catalogue.forget(db, number)
        self._has_changed = True

    def close(self) -> None:
        try:
            self._tidier.shutdown()
            if self._has_changed:
                self._tidy(is_final=True)
        finally:
            self._db.close()
            self._lock_file.close()

    def _add(self, db: sqlite3.Connection, video: int, shard: Shard, clock: float | None) -> None:
        from streamproc_stages.archive.codes import KEYFRAME

        db.executemany(
            "INSERT INTO keyframes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            [(video, *keyframe, clock) for keyframe in shard.keyframes],
        )
        (last,) = db.execute("SELECT max(number) FROM keyframes").fetchone()
        first = last - len(shard.keyframes) + 1
        arrays = (
            shard.words,
            shard.ids + (first << KEYFRAME),
            shard.codes,
            shard.scenes + first,
            shard.vectors,
        )
        db.execute(
            "INSERT INTO shards VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [first, last, len(shard.ids), *(array.tobytes() for array in arrays)],
        )
        db.execute("UPDATE videos SET time = ? WHERE id = ?", [shard.end, video])
        self._has_changed = True
        self._ahead += len(shard.ids)

    def _tidy_meanwhile(self) -> None:
        is_due = not self._tidying or self._tidying.done() or self._ahead > _MOST_AHEAD
        if self._has_changed and is_due:
            if self._tidying:
                self._tidying.result()
            self._tidying, self._ahead = self._tidier.submit(self._tidy, False), 0

    def _tidy(self, is_final: bool) -> None:
        from streamproc_stages.archive.segments import Tidier

        try:
            Tidier(self._folder, self._transaction).tidy(is_final)
        except (OSError, RuntimeError) as error:
            raise JournalError(f"{self._folder}: cannot write to the archive: {error}") from None

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._db:
                yield self._db
        except sqlite3.Error as error:
            raise JournalError(f"{self._folder}: cannot write to the archive: {error}") from None


def _meant(name: str, videos: dict[int, Holding]) -> list[int]:
    """Those at or under that path; or else those of that name."""
    path = Path(name).resolve()
    if name and (
        found := [
            k for k, own in videos.items() if own.path and Path(own.path).is_relative_to(path)
        ]
    ):
        return found
    found = [k for k, own in videos.items() if own.name == name]
    if len({videos[k].path for k in found}) > 1:
        raise UsageError(f"several files are called {name!r}: give the full path")
    return found
