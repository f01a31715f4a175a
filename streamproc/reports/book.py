"""Reads a journal for a report or for review. A run may be writing to it meanwhile."""

import json
import os
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from streamproc.core.errors import UsageError
from streamproc.store import schema
from streamproc.store.database import open_database, reading, text

Span = tuple[float, float]
ORDERS = {"time": "start, rowid", "best": "score DESC, rowid", "doubtful": "score, rowid"}


@dataclass(eq=False)
class Recording:
    """One timeline: a file as it was when it was watched, or a live source through all its runs."""

    source: str
    name: str
    """`source`, with a number if an earlier recording has it too."""
    path: str | None
    clock: float | None
    start: float = float("inf")
    end: float = 0
    keyframe_gap: float = 0.5
    watched: dict[str, list[Span]] = field(default_factory=lambda: defaultdict(list))
    """By query: when it was being looked for, gaps included."""
    gaps: dict[str, list[Span]] = field(default_factory=lambda: defaultdict(list))
    content: str = ""


class Row(NamedTuple):
    """An appearance."""

    recording: Recording
    query: str
    start: float
    end: float
    score: float
    id: str
    review: str | None
    is_open: bool


class Sighting(NamedTuple):
    time: float
    outlines: list[list[list[float]]]
    """In shares of the picture's sides, best first."""
    scores: list[float]


class Book:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._db.execute("BEGIN")  # one moment's view, however long it is read for
        self.recordings: list[Recording] = []
        self._counted: dict[tuple[int, str], Recording] = {}
        self._choose_passes()

    def rows(
        self, order: str = "time", offset: int = 0, most: int = -1, **only: object
    ) -> list[Row]:
        """`only` may give an `id`, a `query` and the `least` score."""
        columns = "pass, query, start, end, score, id, review, closing NOT NULL"
        found = self._select(
            columns, f"ORDER BY {ORDERS[order]} LIMIT {most} OFFSET {offset}", only
        )
        return [Row(self._counted[row[:2]], *row[1:]) for row in found]

    def tallies(self, least: float) -> list[tuple[str, str | None, int, float]]:
        """For each query and verdict: how many appearances there are, and their seconds."""
        columns = "query, review, count(*), sum(round(1000 * (end - start))) / 1000"
        return self._select(columns, "GROUP BY query, review", {"least": least})

    def _select(self, columns: str, rest: str, only: dict[str, object]) -> list[Any]:
        tests = {"id": "id = :id", "query": "query = :query", "least": "score >= :least"}
        counted = """SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]')
            FROM json_each(:counted)"""
        where = " AND ".join([f"(+pass, query) IN ({counted})", *(tests[key] for key in only)])
        cursor = self._db.cursor()
        cursor.row_factory = None
        values = only | {"counted": json.dumps(list(self._counted))}
        return cursor.execute(
            f"SELECT {columns} FROM appearances WHERE {where} {rest}", values
        ).fetchall()

    def sightings(self, appearance: str) -> list[Sighting]:
        statement = "SELECT * FROM sightings WHERE appearance = ? ORDER BY time"
        return list(map(_sighting, self._db.execute(statement, [appearance])))

    def evidence(self, appearance: str, kind: str) -> sqlite3.Row | None:
        statement = "SELECT * FROM evidence WHERE appearance = ? AND kind = ?"
        return self._db.execute(statement, [appearance, kind]).fetchone()  # type: ignore[no-any-return]

    def still(self, appearance: str) -> tuple[bytes, Sighting] | None:
        row = self._db.execute(
            """SELECT * FROM evidence JOIN sightings USING (appearance, time)
            WHERE appearance = ? AND kind = 'still'""",
            [appearance],
        ).fetchone()
        return row and (row["data"], _sighting(row))

    def review(self, appearance: str, verdict: str | None) -> None:
        self._db.rollback()
        try:
            with self._db:
                self._db.execute(
                    "UPDATE appearances SET review = ? WHERE id = ?", [verdict, appearance]
                )
        except sqlite3.Error as error:
            raise UsageError(f"the review cannot be stored: {error}") from None

    def _choose_passes(self) -> None:
        """Where a file was watched again for a query, its latest finished pass counts."""
        settings = {
            number: json.loads(text) for number, text in self._db.execute("SELECT * FROM settings")
        }
        passes = self._db.execute(
            "SELECT * FROM passes WHERE time NOT NULL ORDER BY written, id"
        ).fetchall()
        recordings: dict[object, Recording] = {}
        chosen: dict[object, tuple[sqlite3.Row, Recording, str, list[Span]]] = {}
        names: Counter[str] = Counter()
        for own in passes:
            # A search's content is the file's, then its own name. A file's starts with its size.
            is_live, content = own["clock"] is not None, own["content"].partition("/")[0]
            key = own["source"], None if is_live else (own["path"], content.partition(":")[0])
            if key not in recordings:
                names[own["source"]] += 1
                name = own["source"] + (
                    f" ({names[own['source']]})" if names[own["source"]] > 1 else ""
                )
                path = os.fsdecode(own["path"]) if own["path"] else None
                recordings[key] = Recording(own["source"], name, path, own["clock"])
            recording = recordings[key]
            recording.content = content
            recording.clock, recording.start = own["clock"], min(recording.start, own["start"])
            length = (
                own["time"] if own["state"] == "ended" else max(own["time"], own["duration"] or 0)
            )
            recording.end = max(recording.end, length)
            sampler = settings[own["settings"]]["stages"].get("sample", {"options": {}})
            recording.keyframe_gap = sampler["options"].get("motion_gap", recording.keyframe_gap)
            for query, spans in self._sought(own, settings).items():
                rival = chosen.get(slot := (key, query, is_live and own["id"]))
                if not rival or own["state"] == "ended" or rival[0]["state"] != "ended":
                    chosen[slot] = own, recording, query, spans
        gaps = defaultdict(list)
        for number, body in self._db.execute(
            "SELECT pass, body FROM events WHERE kind = 'unwatched'"
        ):
            gaps[number].append(((event := json.loads(body))["start"], event["end"]))
        for own, recording, query, spans in chosen.values():
            self._counted[own["id"], query] = recording
            recording.watched[query] += spans
            recording.gaps[query] += gaps[own["id"]]
        self.recordings = list(recordings.values())

    def _sought(self, own: sqlite3.Row, settings: dict[int, Any]) -> dict[str, list[Span]]:
        changes = self._db.execute(
            "SELECT time, settings FROM changes WHERE pass = ? ORDER BY rowid", [own["id"]]
        )
        spans = defaultdict(list)
        for (start, used), (end, _) in pairwise([*map(tuple, changes), (own["time"], 0)]):
            for query in settings[used]["queries"]:
                spans[text(query)].append((min(max(start, own["start"]), end), end))
        return spans


@contextmanager
def open_book(path: Path) -> Iterator[Book]:
    with reading(path), closing(open_database(path, schema.FORMAT, create=False)) as db:
        yield Book(db)


def _sighting(row: sqlite3.Row) -> Sighting:
    width, height = row["width"], row["height"]
    outlines = [[[x / width, y / height] for x, y in own] for own in json.loads(row["outlines"])]
    return Sighting(row["time"], outlines, json.loads(row["scores"]))
