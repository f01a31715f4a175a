"""Removes what is oldest from a journal."""

import sqlite3
import time
from dataclasses import dataclass

from streamproc.core.options import option

_STEPS = 50


@dataclass(frozen=True, kw_only=True)
class Retention:
    """Open appearances, and events that a sink has yet to get, outlast both limits."""

    keep_days: float = option(0.0, "Remove what is older. 0 is no limit.", least=0)
    max_gb: float = option(0.0, "Remove the oldest while it is larger. 0 is no limit.", least=0)

    def is_exceeded(self, db: sqlite3.Connection) -> bool:
        pages, free, size = (
            db.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
        return bool(0 < self.max_gb * 1e9 < (pages - free) * size)

    def apply(self, db: sqlite3.Connection, delivered: int) -> None:
        """Events up to number `delivered` may go."""
        now = time.time()
        if self.keep_days:
            _remove_before(db, now - self.keep_days * 86400, delivered)
        closed = "SELECT written FROM appearances WHERE closing IS NULL ORDER BY written"
        oldest = db.execute(closed).fetchone() or [now]
        for step in range(1, _STEPS + 1):
            if not self.is_exceeded(db):
                return
            _remove_before(db, oldest[0] + (now - oldest[0]) * step / _STEPS, delivered)
        oldest_file = "DELETE FROM evidence WHERE rowid = (SELECT min(rowid) FROM evidence)"
        while self.is_exceeded(db) and db.execute(oldest_file).rowcount:
            pass


def _remove_before(db: sqlite3.Connection, moment: float, delivered: int) -> None:
    values = {"moment": moment, "delivered": delivered}
    old = """closing IS NULL AND written < :moment AND NOT EXISTS (
        SELECT 1 FROM events WHERE appearance = appearances.id AND number > :delivered)"""
    for statement in (
        # Before its `start`, a pass is no longer whole.
        f"""UPDATE passes SET start = max(
            start,
            coalesce((SELECT max(end) FROM appearances WHERE pass = passes.id AND {old}), 0),
            coalesce(min(:moment - clock, time), iif(written < :moment, time, 0), 0))""",
        f"DELETE FROM appearances WHERE {old}",
        """DELETE FROM events
        WHERE appearance IS NULL AND written < :moment AND number <= :delivered""",
        # A channel's logo is one appearance that never ends.
        """DELETE FROM sightings WHERE (appearance, time) IN (
            SELECT s.appearance, s.time FROM appearances a JOIN passes p ON p.id = a.pass
            JOIN sightings s ON s.appearance = a.id AND s.time < :moment - p.clock
            WHERE a.closing IS NOT NULL
            AND s.time NOT IN (SELECT time FROM evidence WHERE appearance = a.id))""",
    ):
        db.execute(statement, values)
