"""Notices that something which should be on screen is not."""

from collections.abc import Iterator
from dataclasses import dataclass

from streamproc import Absent, Query


@dataclass
class Absence:
    """One stretch without one query. Only watched time counts."""

    start: float
    unwatched: float = 0
    is_reported: bool = False

    def leave_out(self, start: float, end: float) -> None:
        self.unwatched += max(end - max(start, self.start), 0)

    def report(self, source: str, query: Query, now: float) -> Iterator[Absent]:
        if not self.is_reported and now - self.start - self.unwatched >= query.absent:
            self.is_reported = True
            start = round(self.start, 3)
            yield Absent(source=source, query=query.name, time=round(now, 3), start=start)
