"""Makes appearances of leads that cannot be checked, because their video is not at hand."""

import math
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from streamproc import Appeared, Box, Disappeared, Find, Query, Sighted, content_id, in_utc
from streamproc_stages.archive.examiner import Moment
from streamproc_stages.archive.shortlist import Lead
from streamproc_stages.vision.geometry import Floats, corners

_EVEN_ODDS, _STEEPNESS = 0.3, 25.0  # turn a lead's score into a chance
_BRIDGED = 2.0  # seconds between leads that count as one appearance
_LAST_SEEN = "SELECT max(time) FROM keyframes WHERE video = ? AND number BETWEEN ? AND ?"


@dataclass(frozen=True)
class Entry:
    """A lead, with what the catalogue knows of it."""

    lead: Lead
    moment: Moment
    keyframe: sqlite3.Row
    can_verify: bool

    @property
    def chance(self) -> float:
        """That it is right, if nothing verifies it. That is never certain."""
        return 0.9 / (1 + math.exp(_STEEPNESS * (_EVEN_ODDS - self.lead.score)))

    @property
    def displayed(self) -> tuple[int, int]:
        return self.keyframe["displayed_width"], self.keyframe["displayed_height"]

    @property
    def outline(self) -> Floats:
        return next(iter(self.moment.outlines * self.displayed), corners(*self.displayed) + 0.5)

    @property
    def box(self) -> Box:
        outline = self.outline.clip(0, self.displayed).round()
        x0, y0, x1, y1 = map(int, (*outline.min(0), *outline.max(0)))
        return x0, y0, x1, y1


def guess(db: sqlite3.Connection, entries: Iterable[Entry], query: Query) -> Iterator[Find]:
    likely = [
        e for e in entries if e.chance >= query.threshold and query.allows(e.box, e.displayed)
    ]
    run: list[Entry] = []
    until = 0.0
    for entry in sorted(likely, key=lambda e: (e.keyframe["video"], e.moment.time)):
        video, first = entry.keyframe["video"], entry.lead.keyframe
        if run and (video != run[0].keyframe["video"] or entry.moment.time > until + _BRIDGED):
            yield _find(run, until)
            run, until = [], 0.0
        (end,) = db.execute(_LAST_SEEN, [video, first, first + entry.lead.span]).fetchone()
        if end is not None:  # or its video has been removed meanwhile
            run, until = [*run, entry], max(until, round(end, 3))
    if run:
        yield _find(run, until)


def _find(run: list[Entry], end: float) -> Find:
    best = max(run, key=lambda entry: entry.lead.score)
    holding, query, clock = best.moment.holding, best.moment.query, best.keyframe["clock"]
    start, score = round(run[0].moment.time, 3), round(best.chance, 6)
    name = content_id(holding.name, query, start, clock)
    shared: dict[str, Any] = {"source": holding.name, "appearance": name, "query": query}
    shared |= {"score": score, "box": best.box, "verified": False}
    events: list[Any] = [
        Appeared(time=start, **shared),
        Disappeared(time=end, start=start, end=end, reason="gone", **shared),
    ]
    outline = tuple(map(tuple, best.outline.round(1).tolist()))
    seen = Sighted(name, round(best.moment.time, 3), best.displayed, (outline,), (score,))
    timed = (replace(e, utc=in_utc(clock + e.time)) if clock else e for e in events)
    return Find(holding, [seen, *timed])
